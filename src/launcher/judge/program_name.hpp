// A program's name, with its script or subcommand. Any other argument could be a secret.
#pragma once

#include "launcher/judge/runtimes.hpp"

namespace cgleash {

struct Interpreter {
  std::string_view names;         // Without a version.
  std::string_view code_letters;  // After such an option there is no script, only code and its arguments.
  std::string_view valued;        // The options that take the next word.
  std::string_view joined;        // The letters whose value follows in the same word, as in -Mstrict.
};

constexpr auto interpreters = std::to_array<Interpreter>({
    {"sh bash dash ksh zsh csh tcsh", "cs", "-o +o -O +O -eo -euo -euxo --rcfile"},
    {"python pypy", "cm", "-W -X", "WX"},
    {"perl ruby lua", "eE", "-I -r", "IMr"},
    {"R julia", "eE", "-t --threads -p --procs -J -L"},
    {"node nodejs", "ep", valued_for_node},
    {"java", "", valued_for_java},
});

// A word is known for a subcommand if its program always takes one, or if it is a common one.
constexpr std::string_view take_subcommands =
    "samtools bcftools bedtools bwa bwa-mem2 gatk picard seqkit seqtk salmon kallisto diamond mmseqs vg gmx "
    "qiime git cargo go conda mamba apptainer singularity";
constexpr std::string_view common_subcommands =
    "align assemble build call compile convert count filter index install map merge run sort test train view";

constexpr std::size_t longest_word = 100;

inline std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1, longest_word);
}

inline bool is_subcommand_of(std::string_view program, std::string_view word) {
  const bool is_plain = !word.empty() && word[0] != '-' && word.find_first_of(" ./:=@") == word.npos;
  return is_plain && word.size() <= longest_word && has_word(take_subcommands, program);
}

// Where the script, module or class stands among an interpreter's words. It may be past their end.
inline std::size_t find_script(const Words& words, const Interpreter& interpreter) {
  std::size_t at = 1;
  while (at < words.size() && words[at].find_first_of("-+@") == 0 && !words[at].starts_with("--file=")) {
    const std::string_view option = words[at];
    const bool is_long = option.starts_with("--");
    const auto letters = is_long ? "" : option.substr(0, option.find_first_of(interpreter.joined));
    const bool brings_code =
        option != "-m" && letters.find_first_of(interpreter.code_letters) != letters.npos;
    if (brings_code || option == "-" || option[0] == '@') return SIZE_MAX;
    if (has_part(option, {"--eval", "--print", "--args", "--module="})) return SIZE_MAX;
    const bool is_valued = has_word(interpreter.valued, option);
    at += is_valued ? 2U : 1U;
    // What follows an unknown long option may be its value, unless it has an extension.
    const bool may_be_valued = is_long && !is_valued && !has_part(option, {"="}) && at < words.size();
    if (may_be_valued && words[at].find_first_of("-.") == option.npos) return SIZE_MAX;
  }
  return at;
}

// `short_name` is the kernel's, which has 15 bytes at most, and `arguments` is the text of /proc/PID/cmdline.
inline std::string program_name(std::string_view short_name, std::string_view arguments) {
  // They end at an empty one, or an option could be taken to have the word after that for its value.
  const Words words = split(arguments.substr(0, arguments.find(std::string(2, '\0'))), end_of_entry);
  std::string_view program = words.empty() ? "" : base_name(words[0]);
  for (const Interpreter& one : interpreters) {
    if (!has_word(one.names, program.substr(0, program.find_last_not_of("0123456789.") + 1))) continue;
    const std::size_t at = find_script(words, one);
    if (at >= words.size() || words[at].starts_with("/dev/fd/")) return std::string(program);
    auto script = base_name(value_after({words[at]}, "--file=").value_or(words[at]));  // That is R's.
    // Snakemake runs a copy, such as tmp8o6kl8i1.call.py.
    if (has_part(words[at], {".snakemake/scripts/"})) script.remove_prefix(script.find('.') + 1);
    const auto tool = script.ends_with(".jar") ? script.substr(0, script.find_first_of("-.")) : "";
    const bool has_subcommand = at + 1 < words.size() && is_subcommand_of(tool, words[at + 1]);
    return fmt::format("{} {}{}", program, script, has_subcommand ? fmt::format(" {}", words[at + 1]) : "");
  }
  // A program may have put anything in the place of its name, so only the first word of that is kept.
  if (!program.starts_with(short_name)) program = short_name;
  program = program.substr(0, program.find_first_of(" :=", 1));
  const std::string_view next = words.size() > 1 ? words[1] : "";
  if (!is_subcommand_of(program, next) && !has_word(common_subcommands, next)) return std::string(program);
  return fmt::format("{} {}", program, next);
}

}  // namespace cgleash
