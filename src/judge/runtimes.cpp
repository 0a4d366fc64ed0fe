#include "judge/runtimes.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace cgleash {
namespace {

using Kind = Runtime::Kind;

constexpr double java_heap_share = 0.25;  // The default of -XX:MaxRAMPercentage.
constexpr double node_heap_share = 0.5;

bool holds(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [text](auto part) { return text.find(part) != std::string_view::npos; });
}

std::optional<double> java_heap(std::string_view settings) {
  if (holds(settings, {"-Xmx", "-XX:MaxHeapSize=", "-XX:MaxRAM="})) return std::nullopt;
  constexpr std::string_view option = "-XX:MaxRAMPercentage=";
  const auto at = settings.rfind(option);
  if (at == std::string_view::npos) return java_heap_share;
  const auto rest = settings.substr(at + option.size());
  const double percent = to_number(rest.substr(0, rest.find_first_not_of("0123456789."))).value_or(0);
  return percent >= 1 && percent <= 100 ? percent / 100 : java_heap_share;
}

}  // namespace

Runtime identify_runtime(std::string_view name, std::string_view maps, std::string_view settings) {
  if (name == "java" || holds(maps, {"/libjvm.so"})) return {Kind::java, java_heap(settings)};
  if (name != "node" && !holds(maps, {"/libnode.so", "/node\n", "/nodejs\n"})) return {};
  const bool fixed = holds(settings, {"--max-old-space-size=", "--max_old_space_size=", "--max-heap-size"});
  return {Kind::node, fixed ? std::nullopt : std::optional(node_heap_share)};
}

Bytes request_for_runtime(Runtime runtime, Bytes size) {
  constexpr double old_share = 2.0 / 3;  // Of Java's heap, for what lives long. One array may fill that.
  constexpr std::int64_t garbage = 2;    // A collector lets the heap double before it runs again.
  constexpr Bytes outside_heap = mebibytes(16);
  if (runtime.kind == Kind::none) return {};
  if (!runtime.heap_share) return size * garbage;
  const Bytes request =
      std::max(size * garbage, share_of(size - outside_heap, 1 / (*runtime.heap_share * old_share)));
  // Under a limit of 512 MiB or less, Node.js collects four times as often as just above it.
  constexpr Bytes roomy_for_node = mebibytes(640);
  constexpr Bytes little_to_collect = mebibytes(64);
  return runtime.kind == Kind::node && size > little_to_collect ? std::max(request, roomy_for_node) : request;
}

std::string describe(Runtime runtime) {
  constexpr std::array names{"", "Java", "Node.js", "a Go program"};
  const std::string name = names.at(static_cast<std::size_t>(runtime.kind));
  if (!runtime.heap_share) return name + ", whose need depends on when it collects garbage";
  return fmt::format("{}, whose heap is {:g}% of the limit", name, *runtime.heap_share * 100);
}

void note_runtime(const Process& process, Evidence& evidence) {
  Clues& clues = evidence.clues;
  const Runtime runtime = process.runtime;
  if (request_for_runtime(runtime, process.bytes) > request_for_runtime(clues.runtime, clues.runtime_size)) {
    clues.runtime = runtime;
    clues.runtime_size = process.bytes;
  }
  if (!runtime.heap_share) return;

  // A polled limit is in no file that the runtime reads.
  const auto hard = evidence.limits.hard;
  const auto seen = by_kernel(evidence.enforcement) ? hard : evidence.outer_bytes;
  const Bytes heap = share_of(seen.value_or(unlimited), *runtime.heap_share);
  // A list that doubles fails long before it has filled the heap.
  constexpr std::int64_t least_part_filled = 4;
  if (process.bytes * least_part_filled >= heap) clues.heap_may_be_full = true;
  if (evidence.enforcement != Enforcement::poll || !hard || heap <= *hard) return;
  const auto fitting = whole_mebibytes(*hard / 2);
  const bool java = runtime.kind == Kind::java;
  evidence.warn({fmt::format(
      "{} cannot see a polled limit, and sizes its heap from the machine, so garbage may get it killed. Give "
      "it {}.",
      java ? "Java" : "Node.js",
      java ? fmt::format("-Xmx{}m", fitting) : fmt::format("--max-old-space-size={}", fitting))});
}

}  // namespace cgleash
