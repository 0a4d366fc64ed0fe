// A program's name, with its script or subcommand. Any other argument could be a secret.
#pragma once

#include "launcher/judge/runtimes.hpp"

namespace cgleash {

struct Interpreter {
  std::string_view names;         // Without a version.
  std::string_view code_letters;  // After such an option there is no script, only code and its arguments.
  std::string_view valued;        // The options that take the next word.
};

constexpr auto interpreters = std::to_array<Interpreter>({
    {"sh bash dash ksh zsh csh tcsh", "cs", "-o -O -eo -euo -euxo --rcfile"},
    {"python pypy", "c", "-W -X"},
    {"perl ruby lua", "eE", "-I -r"},
    {"R julia", "eE", "-t --threads -p --procs -J -L"},
    {"node nodejs", "ep", valued_for_node},
    {"java", "", valued_for_java},
});

// A word is known for a subcommand if its program always takes one, or if it is a common one.
constexpr std::string_view take_subcommands =
    "samtools bcftools bedtools bwa bwa-mem2 gatk picard seqkit seqtk salmon kallisto diamond mmseqs vg gmx "
    "qiime git "
    "cargo go conda mamba apptainer singularity";
constexpr std::string_view common_subcommands =
    "align assemble build call compile convert count filter index install map merge run sort test train view";

inline std::string_view base_name(std::string_view path) {
  constexpr std::size_t longest = 100;
  return path.substr(path.rfind('/') + 1, longest);
}

inline bool is_subcommand_of(std::string_view program, std::string_view word) {
  const bool is_plain = !word.empty() && word[0] != '-' && word.find_first_of(" ./:=@") == word.npos;
  return is_plain && has_word(take_subcommands, program);
}

// `words` are those after the interpreter. What is returned starts with a blank, unless it is empty.
inline std::string script_in(std::span<const std::string_view> words, const Interpreter& interpreter) {
  for (std::size_t i = 0; i < words.size(); i += has_word(interpreter.valued, words[i]) ? 2U : 1U) {
    const std::string_view word = words[i].substr(words[i].starts_with("--file=") ? 7 : 0);  // That is R's.
    if (!word.starts_with('-')) {
      const auto tool = base_name(word).substr(0, base_name(word).find_first_of("-."));
      const bool goes_on =
          i + 1 < words.size() && word.ends_with(".jar") && is_subcommand_of(tool, words[i + 1]);
      return fmt::format(" {}{}{}", base_name(word), goes_on ? " " : "",
                         goes_on ? base_name(words[i + 1]) : "");
    }
    // A value may be joined to these four letters, as in -Mstrict.
    const auto letters = word.starts_with("--") ? "" : word.substr(0, word.find_first_of("IMWX"));
    if (word == "-" || has_part(word, {"--eval", "--print", "--args"})) break;
    if (letters.find_first_of(interpreter.code_letters) != letters.npos) break;
  }
  return "";
}

// `short_name` is the kernel's, which has 15 bytes at most, and `arguments` is the text of /proc/PID/cmdline.
inline std::string program_name(std::string_view short_name, std::string_view arguments) {
  // They end at an empty one, or an option could be taken to have the word after that for its value.
  const Words words = split(arguments.substr(0, arguments.find(std::string(2, '\0'))), end_of_entry);
  std::string_view program = words.empty() ? "" : base_name(words[0]);
  for (const Interpreter& one : interpreters) {
    if (!has_word(one.names, program.substr(0, program.find_last_not_of("0123456789.") + 1))) continue;
    return std::string(program) + script_in(std::span(words).subspan(1), one);
  }
  // A program may have put anything in the place of its name, so only the first word of that is kept.
  if (!program.starts_with(short_name)) program = short_name;
  program = program.substr(0, program.find_first_of(" :=", 1));
  const std::string_view next = words.size() > 1 ? words[1] : "";
  if (!is_subcommand_of(program, next) && !has_word(common_subcommands, next)) return std::string(program);
  return fmt::format("{} {}", program, base_name(next));
}

}  // namespace cgleash
