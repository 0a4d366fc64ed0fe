#include "cgleash/settings.hpp"

#include <cctype>
#include <locale>
#include <set>

// cxxopts asks a C++ locale what a letter is. Setting one up would slow every launch, so ask C.
#define isalnum(character, ...) isalnum(static_cast<unsigned char>(character))
#define CXXOPTS_NO_REGEX
#include <cxxopts.hpp>

namespace cgleash {
namespace {

// A long option must be spelled out, or each new one could change what an abbreviation in a script means.
const Key& find_option(Keys keys, std::string_view spelling) {
  constexpr std::size_t longest_shown = 80;
  const bool is_long = spelling.starts_with("--");
  const auto name =
      spelling == "--mem" ? "memory" : spelling.substr(is_long ? 2 : 1);  // Slurm's word for it.
  for (const Key& key : keys) {
    if (key.is_option() && (is_long ? key.name == name : key.letter == name.front())) return key;
  }
  throw Failure("there is no option {}.{} See --help.", in_quotes(spelling.substr(0, longest_shown)),
                is_long ? suggest_key(keys, name, "--") : "");
}

// cxxopts is told of only the options that are named, which makes a launch faster.
Settings parse_options(Keys keys, const std::set<const Key*>& named, std::vector<std::string> words) {
  cxxopts::Options parser("");
  for (const Key* key : named) {
    // Every value is a string, because cxxopts would split a list at its commas.
    const auto value = cxxopts::value<std::string>();
    if (key->value.empty()) value->implicit_value("yes");
    const std::string letter = key->letter != 0 ? std::string{key->letter, ','} : "";
    parser.add_options()(letter + std::string(key->name), "", value);
  }
  // It passes over the first word, and its version 2 wants to change both of these variables.
  std::vector<char*> pointers{nullptr};
  for (std::string& word : words) pointers.push_back(word.data());
  auto count = static_cast<int>(pointers.size());
  char** first = pointers.data();
  const auto parsed = parser.parse(count, first);
  Settings settings;
  for (const auto& option : parsed.arguments()) {
    settings[option.key()].take(*find_key(keys, option.key()), option.value(), "--" + option.key());
    settings[option.key()].typed = true;
  }
  return settings;
}

}  // namespace

// cxxopts would read on into a job's command, and refuses "-m1.5G". So it is given only the options, with
// each value as a word of its own.
CommandLine parse_command_line(Keys keys, int argc, const char* const* argv, OtherWords others) {
  std::set<const Key*> named;
  std::vector<std::string> options;
  std::vector<std::string> words;
  std::optional<std::string> fault;
  int next = 1;
  const auto take_option = [&](std::string_view word) {
    const bool is_long = word.starts_with("--");
    std::size_t end = is_long ? std::min(word.find('='), word.size()) : 2;
    while (end < word.size() && continues_character(word[end])) ++end;
    const Key* key = *named.insert(&find_option(keys, word.substr(0, end))).first;
    while (!is_long && key->value.empty() && end < word.size()) {
      key = *named.insert(&find_option(keys, std::string{'-', word[end++]})).first;
    }
    std::vector<std::string> parts{is_long ? fmt::format("--{}", key->name) : std::string(word, 0, end)};
    if (end < word.size()) parts.emplace_back(word.substr(is_long ? end + 1 : end));
    if (end < word.size() && key->value.empty()) {
      throw Failure("--{} takes no value. Leave out {}.", key->name, in_quotes(parts.back()));
    }
    if (end < word.size() || key->value.empty()) return parts;
    // In "--label -- COMMAND" the label was an unset variable.
    if (next == argc || (others == OtherWords::command && std::string_view(argv[next]).starts_with("--"))) {
      throw Failure("--{0} is missing an argument. Write --{0} {1}.", key->name, key->value);
    }
    parts.emplace_back(argv[next++]);
    return parts;
  };
  while (next < argc && (others == OtherWords::paths || words.empty())) {
    const std::string_view word = argv[next++];
    if (word == "--") break;
    if (word == "-" || !word.starts_with('-')) {
      words.emplace_back(word);
      continue;
    }
    try {
      for (auto& part : take_option(word)) options.push_back(std::move(part));
    } catch (const Failure& failure) {
      if (!fault) fault = failure.what();
    }
  }
  if (next < argc) words.insert(words.end(), argv + next, argv + argc);
  return {parse_options(keys, named, std::move(options)), std::move(words), fault};
}

std::string options_help(Keys keys) {
  std::size_t width = 0;
  for (const Key& key : keys) {
    if (key.is_option()) width = std::max(width, key.name.size() + 1 + key.value.size());
  }
  std::string text;
  for (const Key& key : keys) {
    if (!key.is_option()) continue;
    text += fmt::format("  {:3} --{:{}}  {}\n", key.letter != 0 ? fmt::format("-{},", key.letter) : "",
                        fmt::format("{} {}", key.name, key.value), width, key.help);
  }
  return text;
}

}  // namespace cgleash
