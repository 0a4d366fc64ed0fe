#include "launcher/judge/runtimes.hpp"

#include <fmt/format.h>

#include "cgleash/text.hpp"

namespace cgleash {
namespace {

using Kind = Runtime::Kind;
using Words = std::vector<std::string_view>;

constexpr std::array runtime_names{"", "Java", "Node.js", "a Go program", ".NET"};
constexpr std::string_view end_of_entry{"\0", 1};

constexpr double java_heap_share = 0.25;  // The default of -XX:MaxRAMPercentage.
constexpr double node_heap_share = 0.5;
constexpr double dotnet_heap_share = 0.75;
// V8 lets the heap have this much at most, and twice as much where it sees a large machine or limit.
constexpr Bytes node_largest_heap = mebibytes(2048);
constexpr Bytes large_for_node = mebibytes(16384);
// Under a limit below 1792 MiB, Java takes the serial collector. That keeps only a share of the heap for what
// lives long, and one array may fill it.
constexpr Bytes large_for_java = mebibytes(1792);
constexpr double old_share = 2.0 / 3;

bool holds(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [text](auto part) { return text.find(part) != std::string_view::npos; });
}

// What follows the prefix in the last word that has it.
std::optional<std::string_view> value_after(const Words& words, std::string_view prefix) {
  std::optional<std::string_view> value;
  for (const auto word : words) {
    if (word.starts_with(prefix)) value = word.substr(prefix.size());
  }
  return value;
}

bool has_any(const Words& words, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return value_after(words, prefix).has_value(); });
}

void add_variable(const ProcessTexts& texts, std::string_view prefix, Words& options) {
  for (const auto word :
       split(value_after(split(texts.environment, end_of_entry), prefix).value_or(""), " \t\n\"'")) {
    options.push_back(word);
  }
}

// The runtime's own options end at the class or the script. `with_values` are those that take the next word.
void add_arguments(const ProcessTexts& texts, std::string_view with_values, Words& options) {
  const Words words = split(texts.arguments, end_of_entry);
  for (std::size_t i = 1; i < words.size() && (words[i][0] == '-' || words[i][0] == '@'); ++i) {
    options.push_back(words[i]);
    if (has_word(with_values, words[i])) ++i;
  }
}

// As in "400m". A bare number is bytes.
std::optional<Bytes> java_size(std::string_view text) {
  const auto unit = std::string_view("bkmg").find(lowercase(text).back());
  const bool has_unit = unit != std::string_view::npos;
  const auto number = to_integer(text.substr(0, text.size() - (has_unit ? 1 : 0))).value_or(0);
  const Bytes each{std::int64_t{1} << (has_unit ? 10 * unit : 0)};
  return number > 0 && number < unlimited.count / each.count ? std::optional(each * number) : std::nullopt;
}

Runtime java(bool is_launcher, const ProcessTexts& texts) {
  Words options;
  add_variable(texts, "JAVA_TOOL_OPTIONS=", options);
  if (is_launcher) {
    add_variable(texts, "JDK_JAVA_OPTIONS=", options);
    add_arguments(texts,
                  "-cp -classpath --class-path -p --module-path --add-modules --add-opens --add-exports",
                  options);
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
    if (size.empty() || std::ranges::any_of(options, names_collector)) return {Kind::java};
    return {.kind = Kind::java, .fixed_heap = java_size(size)};
  }
  const auto number = [&](std::string_view option) {
    return to_number(value_after(options, option).value_or("")).value_or(0);
  };
  const double percent = number("-XX:MaxRAMPercentage=");
  const double fraction = number("-XX:MaxRAMFraction=");
  if (percent >= 1 && percent <= 100) return {Kind::java, percent / 100};
  return {Kind::java, fraction >= 1 && fraction <= 100 ? 1 / fraction : java_heap_share};
}

std::optional<double> node_heap(const ProcessTexts& texts) {
  Words options;
  add_variable(texts, "NODE_OPTIONS=", options);
  add_arguments(texts, "-e --eval -p --print -r --require --import --loader", options);
  const bool fixed = has_any(options, {"--max-old-space-size=", "--max_old_space_size=", "--max-heap-size"});
  return fixed ? std::nullopt : std::optional(node_heap_share);
}

std::optional<double> dotnet_heap(const ProcessTexts& texts) {
  const Words variables = split(texts.environment, end_of_entry);
  if (has_any(variables, {"DOTNET_GCHeapHardLimit=", "COMPlus_GCHeapHardLimit="})) return std::nullopt;
  std::string_view hex = value_after(variables, "DOTNET_GCHeapHardLimitPercent=").value_or("");
  if (hex.starts_with("0x")) hex.remove_prefix(2);
  const auto percent = static_cast<double>(to_integer(hex, 16).value_or(0));
  return percent >= 1 && percent < 100 ? percent / 100 : dotnet_heap_share;
}

// Whether it held more than the heap that Node.js has under any limit but a large one.
bool needs_large_heap(Runtime runtime, Bytes size) {
  return runtime.kind == Kind::node && runtime.heap_share && heap_of(runtime) > node_largest_heap &&
         size > share_of(node_largest_heap, 0.9);
}

bool needs_whole_heap(Runtime runtime, Bytes size) {
  return runtime.fixed_heap && runtime.memory >= large_for_java &&
         size > share_of(*runtime.fixed_heap, old_share);
}

// A polled limit is in no file. Of the limits around it, only .NET is sure to look further than its own
// cgroup.
std::optional<Bytes> limit_seen_by(Runtime runtime, const Evidence& evidence) {
  if (by_kernel(evidence.enforcement)) return evidence.limits.hard;
  return runtime.kind == Kind::dotnet ? evidence.outer_bytes : evidence.launchers_limit;
}

}  // namespace

Runtime identify_runtime(std::string_view name, const ProcessTexts& texts) {
  if (name == "java" || holds(texts.maps, {"/libjvm.so"})) return java(name == "java", texts);
  // A program that is published as one file has no such library, but .NET 7 and later map this.
  if (holds(texts.maps, {"/libcoreclr.so", "/memfd:doublemapper"})) return {Kind::dotnet, dotnet_heap(texts)};
  if (name != "node" && !holds(texts.maps, {"/libnode.so", "/node\n", "/nodejs\n"})) return {};
  return {Kind::node, node_heap(texts)};
}

Bytes heap_of(Runtime runtime) {
  const Bytes heap = share_of(runtime.memory, runtime.heap_share.value_or(0));
  if (runtime.kind != Kind::node) return heap;
  // The threshold is a GiB lower, so that a machine counts whose hardware keeps some for itself.
  return std::min(heap, node_largest_heap * (runtime.memory >= large_for_node - mebibytes(1024) ? 2 : 1));
}

std::string heap_option(Runtime runtime, Bytes heap) {
  if (runtime.kind == Kind::java) return fmt::format("-Xmx{}m", whole_mebibytes(heap));
  if (runtime.kind == Kind::node) return fmt::format("--max-old-space-size={}", whole_mebibytes(heap));
  return fmt::format("the variable DOTNET_GCHeapHardLimit={:#x}", heap.count);
}

bool heap_has_stopped_growing(Runtime runtime) {
  return runtime.kind == Kind::node && heap_of(runtime) >= node_largest_heap;
}

Bytes request_for_runtime(Runtime runtime, Bytes size) {
  constexpr std::int64_t garbage = 2;  // A collector lets the heap double before it runs again.
  constexpr Bytes outside_heap = mebibytes(16);
  if (runtime.kind == Kind::none) return {};
  if (needs_whole_heap(runtime, size)) return std::max(size * garbage, large_for_java + mebibytes(1));
  if (!runtime.heap_share) return size * garbage;
  const Bytes request =
      std::max(size * garbage, share_of(size - outside_heap, 1 / (*runtime.heap_share * old_share)));
  if (needs_large_heap(runtime, size)) return std::max(request, large_for_node);
  // Under a limit of 512 MiB or less, Node.js collects four times as often as just above it.
  constexpr Bytes roomy_for_node = mebibytes(640);
  constexpr Bytes little_to_collect = mebibytes(64);
  return runtime.kind == Kind::node && size > little_to_collect ? std::max(request, roomy_for_node) : request;
}

std::string describe(Runtime runtime, Bytes size) {
  const std::string name = runtime_names.at(static_cast<std::size_t>(runtime.kind));
  if (needs_whole_heap(runtime, size) && size * 2 < large_for_java) {
    return fmt::format(
        "{}, which can use less of its heap under a limit below {}, unless it is given -XX:+UseG1GC", name,
        human(large_for_java));
  }
  if (!runtime.heap_share) return name + ", whose need depends on when it collects garbage";
  if (needs_large_heap(runtime, size)) {
    return fmt::format("{}, whose heap stops growing at {} under a limit below {}, unless it is given {}",
                       name, human(node_largest_heap), human(large_for_node),
                       heap_option(runtime, heap_of(runtime)));
  }
  return fmt::format("{}, whose heap is {:g}% of the limit", name, *runtime.heap_share * 100);
}

void note_runtime(const Process& process, Evidence& evidence) {
  Clues& clues = evidence.clues;
  Runtime runtime = process.runtime;
  runtime.memory = std::min(runtime.memory, limit_seen_by(runtime, evidence).value_or(unlimited));
  if (request_for_runtime(runtime, process.bytes) > request_for_runtime(clues.runtime, clues.runtime_size)) {
    clues.runtime = runtime;
    clues.runtime_size = process.bytes;
  }
  if (!runtime.heap_share) return;

  // A list that doubles fails long before it has filled the heap.
  constexpr std::int64_t least_part_filled = 4;
  if (process.bytes * least_part_filled >= heap_of(runtime)) clues.heap_may_be_full = true;
  const auto hard = evidence.limits.hard;
  if (evidence.enforcement != Enforcement::poll || !hard || heap_of(runtime) <= *hard) return;
  evidence.warn({fmt::format(
      "{} may not see the job's limit. It then sizes its heap from the machine, and "
      "garbage may get it killed. Give it {}.",
      runtime_names.at(static_cast<std::size_t>(runtime.kind)), heap_option(runtime, *hard / 2))});
}

}  // namespace cgleash
