#include "cgleash/options.hpp"

#include <cctype>
#include <locale>
#include <set>

// cxxopts asks a C++ locale what a letter is. Setting one up would slow every launch, so ask C.
#define isalnum(character, ...) isalnum(static_cast<unsigned char>(character))
#define CXXOPTS_NO_REGEX
#include <cxxopts.hpp>

namespace cgleash {
namespace {

// cxxopts reads on into a job's command, refuses "-m1.5G" and lets a switch have a value. So it is given
// only the options, with each value as a word of its own.
struct Separated {
  std::vector<std::string> options;
  std::set<const Key*> named;  // cxxopts is told of only these, which makes a launch faster.
  std::vector<std::string> others;
};

// A long option must be spelled out, or each new one could change what an abbreviation in a script means.
const Key* find_option(Keys keys, std::string_view spelling) {
  constexpr std::size_t longest_shown = 80;
  const bool is_long = spelling.starts_with("--");
  const auto name = spelling.substr(is_long ? 2 : 1);
  for (const Key& key : keys) {
    if (key.is_option() && (is_long ? key.name == name : key.letter == name.front())) return &key;
  }
  throw Failure("there is no option {}.{} See --help.", in_quotes(spelling.substr(0, longest_shown)),
                is_long ? suggest_key(keys, name, "--") : "");
}

// Takes a word such as "-vm1G" or "--memory=1G". Returns the key whose value is the next word, if any.
const Key* separate_option(Keys keys, std::string_view word, Separated& line) {
  const bool is_long = word.starts_with("--");
  std::size_t end = is_long ? std::min(word.find('='), word.size()) : 2;
  const Key* key = find_option(keys, word.substr(0, end));
  line.named.insert(key);
  for (; !is_long && key->value.empty() && end < word.size(); ++end) {
    key = find_option(keys, std::string{'-', word[end]});
    line.named.insert(key);
  }
  line.options.emplace_back(word.substr(0, end));
  if (end == word.size()) return key->value.empty() ? nullptr : key;
  const auto value = word.substr(is_long ? end + 1 : end);
  if (key->value.empty()) throw Failure("--{} takes no value. Leave out {}.", key->name, in_quotes(value));
  line.options.emplace_back(value);
  return nullptr;
}

Separated separate(Keys keys, int argc, const char* const* argv, OtherWords others) {
  Separated line;
  int next = 1;
  while (next < argc && (others == OtherWords::paths || line.others.empty())) {
    const std::string_view word = argv[next++];
    if (word == "--") break;
    if (word == "-" || !word.starts_with('-')) {
      line.others.emplace_back(word);
    } else if (const Key* key = separate_option(keys, word, line)) {
      // In "--label -- COMMAND" the label was an unset variable.
      if (next == argc || (others == OtherWords::command && std::string_view(argv[next]).starts_with("--"))) {
        throw Failure("--{0} is missing an argument. Write --{0} {1}.", key->name, key->value);
      }
      line.options.emplace_back(argv[next++]);
    }
  }
  if (next < argc) line.others.insert(line.others.end(), argv + next, argv + argc);
  return line;
}

}  // namespace

CommandLine parse_command_line(Keys keys, int argc, const char* const* argv, OtherWords others) {
  Separated line = separate(keys, argc, argv, others);
  cxxopts::Options parser("");
  for (const Key* key : line.named) {
    // Every value is a string, because cxxopts would split a list at its commas.
    const auto value = cxxopts::value<std::string>();
    if (key->value.empty()) value->implicit_value("yes");
    const std::string letter = key->letter != 0 ? std::string{key->letter, ','} : "";
    parser.add_options()(letter + std::string(key->name), "", value);
  }

  // cxxopts passes over the first word, and its version 2 wants to change both of these variables.
  std::vector<char*> words{nullptr};
  for (std::string& word : line.options) words.push_back(word.data());
  auto count = static_cast<int>(words.size());
  char** first = words.data();
  const auto parsed = parser.parse(count, first);

  Settings settings;
  for (const auto& option : parsed.arguments()) {
    Setting& setting = settings[option.key()];
    setting.take(*find_key(keys, option.key()), option.value(), "--" + option.key());
    setting.typed = true;
  }
  return {std::move(settings), std::move(line.others)};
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
