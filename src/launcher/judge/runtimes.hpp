// Finding the runtimes that collect garbage among the job's processes.
#pragma once

#include "cgleash/settings.hpp"
#include "launcher/judge/evidence.hpp"

namespace cgleash {

// The texts of a process's files in /proc.
struct ProcessTexts {
  std::string maps;
  std::string environment;  // In these two, each entry ends with a NUL.
  std::string arguments;
};

using Words = std::vector<std::string_view>;

constexpr std::string_view end_of_entry{"\0", 1};
// The options that take the next word.
constexpr std::string_view valued_for_java =
    "-cp -classpath --class-path -p --module-path --add-modules --add-opens --add-exports";
constexpr std::string_view valued_for_node = "-e --eval -p --print -r --require --import --loader --title";
constexpr double java_heap_share = 0.25;  // The default of -XX:MaxRAMPercentage.
constexpr double node_heap_share = 0.5;
constexpr double dotnet_heap_share = 0.75;

inline bool has_part(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [text](auto part) { return text.find(part) != std::string_view::npos; });
}

// What follows the prefix in the last word that has it.
inline std::optional<std::string_view> value_after(const Words& words, std::string_view prefix) {
  std::optional<std::string_view> value;
  for (const auto word : words) {
    if (word.starts_with(prefix)) value = word.substr(prefix.size());
  }
  return value;
}

inline bool has_any(const Words& words, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return value_after(words, prefix).has_value(); });
}

inline void add_variable(const ProcessTexts& texts, std::string_view prefix, Words& options) {
  const auto value = value_after(split(texts.environment, end_of_entry), prefix).value_or("");
  std::ranges::copy(split(value, " \t\n\"'"), std::back_inserter(options));
}

// The runtime's own options end at the class or the script. `with_values` are those that take the next word.
inline void add_arguments(const ProcessTexts& texts, std::string_view with_values, Words& options) {
  const Words words = split(texts.arguments, end_of_entry);
  for (std::size_t i = 1; i < words.size() && (words[i][0] == '-' || words[i][0] == '@'); ++i) {
    options.push_back(words[i]);
    if (has_word(with_values, words[i])) ++i;
  }
}

inline Runtime java_runtime(bool is_launcher, const ProcessTexts& texts) {
  Words options;
  add_variable(texts, "JAVA_TOOL_OPTIONS=", options);
  if (is_launcher) {
    add_variable(texts, "JDK_JAVA_OPTIONS=", options);
    add_arguments(texts, valued_for_java, options);
  }
  // The JDK's other tools, such as javac, pass these on.
  for (const auto word : is_launcher ? Words{} : split(texts.arguments, end_of_entry)) {
    if (word.starts_with("-J-")) options.push_back(word.substr(2));
  }
  add_variable(texts, "_JAVA_OPTIONS=", options);

  if (has_any(options, {"-Xmx", "-XX:MaxHeapSize=", "-XX:MaxRAM="})) {
    const auto size =
        value_after(options, "-Xmx").value_or(value_after(options, "-XX:MaxHeapSize=").value_or(""));
    const auto names_collector = [](auto word) {
      return word.starts_with("-XX:+Use") && word.ends_with("GC");
    };
    if (size.empty() || std::ranges::any_of(options, names_collector)) return {Runtime::Kind::java};
    try {
      return {.kind = Runtime::Kind::java, .fixed_heap = parse_input_size(size)};
    } catch (const Failure&) {
      return {Runtime::Kind::java};  // Java will refuse it too.
    }
  }
  const auto number = [&](std::string_view option) {
    return to_number(value_after(options, option).value_or("")).value_or(0);
  };
  const double percent = number("-XX:MaxRAMPercentage=");
  const double fraction = number("-XX:MaxRAMFraction=");
  if (percent >= 1 && percent <= 100) return {Runtime::Kind::java, percent / 100};
  return {Runtime::Kind::java, fraction >= 1 && fraction <= 100 ? 1 / fraction : java_heap_share};
}

inline std::optional<double> node_heap(const ProcessTexts& texts) {
  Words options;
  add_variable(texts, "NODE_OPTIONS=", options);
  add_arguments(texts, valued_for_node, options);
  const bool fixed = has_any(options, {"--max-old-space-size=", "--max_old_space_size=", "--max-heap-size"});
  return fixed ? std::nullopt : std::optional(node_heap_share);
}

inline std::optional<double> dotnet_heap(const ProcessTexts& texts) {
  const Words variables = split(texts.environment, end_of_entry);
  if (has_any(variables, {"DOTNET_GCHeapHardLimit=", "COMPlus_GCHeapHardLimit="})) return std::nullopt;
  std::string_view hex = value_after(variables, "DOTNET_GCHeapHardLimitPercent=").value_or("");
  if (hex.starts_with("0x")) hex.remove_prefix(2);
  const auto percent = static_cast<double>(to_integer(hex, 16).value_or(0));
  return percent >= 1 && percent < 100 ? percent / 100 : dotnet_heap_share;
}

inline Runtime identify_runtime(std::string_view name, const ProcessTexts& texts) {
  if (name == "java" || has_part(texts.maps, {"/libjvm.so"})) return java_runtime(name == "java", texts);
  // A program that is published as one file has no such library, but .NET 7 and later map this.
  if (has_part(texts.maps, {"/libcoreclr.so", "/memfd:doublemapper"})) {
    return {Runtime::Kind::dotnet, dotnet_heap(texts)};
  }
  if (name != "node" && !has_part(texts.maps, {"/libnode.so", "/node\n", "/nodejs\n"})) return {};
  return {Runtime::Kind::node, node_heap(texts)};
}

struct Runtimes {
  // The runtime of each process that has threads, and how many it had when that was looked up.
  std::map<int, std::pair<Runtime, std::int64_t>> known;

  Runtime find(int pid, const ProcessStatus& status, const Snapshot& now) {
    constexpr std::int64_t fewest_threads = 3;
    constexpr int caught_by_go = 50;  // Its runtime handles nearly every signal, which no other program does.
    if (status.threads < fewest_threads) return {};
    if (std::popcount(status.caught) >= caught_by_go) return {Runtime::Kind::go};
    auto& [runtime, threads] = known[pid];
    if (runtime.kind != Runtime::Kind::none || status.threads < threads * 2) return runtime;
    threads = status.threads;
    const auto& text = now.read.text;
    runtime = identify_runtime(status.name, {text(pid, "maps"), text(pid, "environ"), text(pid, "cmdline")});
    runtime.memory = now.machine().value_or(Machine{}).memory;
    return runtime;
  }
};

// For one that holds this much: adds to the clues, and warns of a heap that may outgrow a polled limit.
inline void note_runtime(Runtime runtime, Bytes size, const LimitFacts& limits, Clues& clues,
                         Decision& decision) {
  // A polled limit is in no file. Of the limits around it, only .NET is sure to look beyond its own cgroup.
  auto seen = runtime.kind == Runtime::Kind::dotnet ? limits.tightest_above : limits.on_launcher;
  if (by_kernel(limits.enforcement)) seen = limits.hard;
  runtime.memory = std::min(runtime.memory, seen.value_or(unlimited));
  if (runtime.request_for(size) > clues.runtime.request_for(clues.runtime_size)) {
    clues.runtime = runtime;
    clues.runtime_size = size;
  }
  if (!runtime.heap_share) return;
  constexpr std::int64_t least_part_filled = 4;  // A list that doubles fails long before it fills the heap.
  if (size * least_part_filled >= runtime.heap()) clues.heap_may_be_full = true;
  if (limits.enforcement != Enforcement::poll || !limits.hard || runtime.heap() <= *limits.hard) return;
  decision.warn(aloud,
                "{} may not see the job's limit. It then sizes its heap from the machine, and "
                "garbage may get it killed. Give it {}.",
                runtime.name(),
                limits.are_learnt ? "a heap size of its own" : runtime.heap_option(*limits.hard / 2));
}

}  // namespace cgleash
