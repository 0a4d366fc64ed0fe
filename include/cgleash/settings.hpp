// Options and config keys, still as text, each with the place that it came from.
#pragma once

#include <fmt/ranges.h>

#include <map>
#include <span>

#include "cgleash/text.hpp"

namespace cgleash {

enum class Scope {
  anywhere,
  list,  // The same, and each occurrence adds to the ones before.
  command_line,
  site,       // A config key that only the HTCondor wrapper acts on.
  site_list,  // The same, and each occurrence adds to the ones before.
};

struct Key {
  std::string_view name;
  char letter;             // 0 for none.
  std::string_view value;  // Empty for a switch.
  std::string_view help;
  Scope scope = Scope::anywhere;

  [[nodiscard]] bool is_option() const { return scope != Scope::site && scope != Scope::site_list; }
};

using Keys = std::span<const Key>;

Keys known_keys();  // Those of cgleash and its config files.
const Key* find_key(Keys keys, std::string_view name);
const Key* nearest_key(Keys keys, std::string_view name);  // It forgives a typing mistake.

// " Did you mean ...?", or nothing.
std::string suggest_key(Keys keys, std::string_view name, std::string_view prefix);

struct Setting {
  std::string value;
  std::string origin;  // "--memory", or "memory in FILE, line 3".
  bool typed = false;  // On the command line, so meant for this very job.

  // Replaces the value or, if the key takes a list, adds to it.
  void take(const Key& key, std::string_view text, std::string from);
};

// Between the values of a Scope::list, because no path has it.
constexpr std::string_view list_separator{"\0", 1};

using Settings = std::map<std::string, Setting, std::less<>>;

// A failure of `parse` is reported with the setting's origin.
template <typename Parse>
auto parse_setting(const Settings& settings, std::string_view key, Parse parse)
    -> std::optional<decltype(parse(std::string_view{}))> {
  const auto found = settings.find(key);
  if (found == settings.end()) return std::nullopt;
  try {
    return parse(found->second.value);
  } catch (const Failure& failure) {
    throw Failure("{}: {}", found->second.origin, failure.what());
  }
}

// The names stand in the order of the enumerators.
template <typename Enum = std::size_t, typename Names = std::initializer_list<std::string_view>>
Enum parse_choice(std::string_view text, const Names& names) {
  if (const auto found = value_named<Enum>(lowercase(trim(text)), names)) return *found;
  throw Failure("{} is not one of its values. Choose from: {}.", in_quotes(text), fmt::join(names, ", "));
}

// The first is the default.
template <typename Enum, typename Names = std::initializer_list<std::string_view>>
Enum choice_setting(const Settings& settings, std::string_view key, const Names& names) {
  const auto parse = [&](std::string_view text) { return parse_choice<Enum>(text, names); };
  return parse_setting(settings, key, parse).value_or(Enum{});
}

bool switch_setting(const Settings& settings, std::string_view key);
std::optional<std::string> path_setting(const Settings& settings, std::string_view key);

std::optional<Bytes> size_unit(std::string_view spelling);  // "B", "k", "MB", "Gi", "TiB": powers of 1024.

// "max" is `unlimited`.
Bytes parse_size(std::string_view text);
Bytes parse_limit(std::string_view text);  // A page at least.

// A plain number is bytes, as stat and "wc -c" give it.
Bytes parse_input_size(std::string_view text);

Amount parse_amount(std::string_view text);
Seconds parse_duration(std::string_view text);
Seconds parse_duration_or_zero(std::string_view text);

// For these two, "max" is no limit.
std::optional<Seconds> parse_time_limit(std::string_view text);
std::optional<int> parse_process_limit(std::string_view text);

int parse_signal(std::string_view text);
bool parse_switch(std::string_view text);

// Without the blanks around it. An empty one, as from an unset variable, is none.
std::optional<std::string> parse_label(std::string_view text);

enum class OtherWords {
  command,  // The first of them ends the options.
  paths,    // They may stand between options.
};

struct CommandLine {
  Settings settings;
  std::vector<std::string> words;    // Those that are neither options nor their values.
  std::optional<std::string> fault;  // The first. The options around it are still read.
};

// argv[0] is passed over.
CommandLine parse_command_line(Keys keys, int argc, const char* const* argv, OtherWords others);

// A line for each option.
std::string options_help(Keys keys);

}  // namespace cgleash
