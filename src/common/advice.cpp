#include "cgleash/advice.hpp"

#include <fmt/format.h>

namespace cgleash {
namespace {

constexpr double spare_share = 1.0 / 8;       // For a need that varies from run to run.
constexpr Bytes spare_cache = mebibytes(16);  // For the job's programs and open files.
constexpr double growth_after_climb = 2.5;    // Four such steps are 39 times the request.
constexpr double growth_after_stall = 2;  // It lacks room for its files too, and no figure shows how much.
constexpr std::int64_t most_growth = 16;  // What a crawling job has read may include files that it streams.
constexpr std::int64_t garbage = 2;       // A collector lets the heap double before it runs again.
// V8 lets the heap have this much at most, and twice as much where it sees a large machine or limit.
constexpr Bytes node_largest_heap = mebibytes(2048);
constexpr Bytes large_for_node = mebibytes(16384);
// Under a limit below 1792 MiB, Java takes the serial collector. That keeps only a share of the heap for what
// lives long, and one array may fill it.
constexpr Bytes large_for_java = mebibytes(1792);
constexpr double old_share = 2.0 / 3;

// Whether a somewhat larger limit would leave the heap as it is.
bool heap_has_stopped_growing(Runtime runtime) {
  return runtime.kind == Runtime::Kind::node && runtime.heap() >= node_largest_heap;
}

// Whether it held more than the heap that Node.js has under any limit but a large one.
bool needs_large_heap(Runtime runtime, Bytes size) {
  return runtime.kind == Runtime::Kind::node && runtime.heap() > node_largest_heap &&
         size > share_of(node_largest_heap, 0.9);
}

bool needs_whole_heap(Runtime runtime, Bytes size) {
  return runtime.fixed_heap && runtime.memory >= large_for_java &&
         size > share_of(*runtime.fixed_heap, old_share);
}

// "Java, whose heap is 25% of the limit", for one that must have room for this much.
std::string describe(Runtime runtime, Bytes size) {
  const std::string name = runtime.name();
  if (needs_whole_heap(runtime, size) && size * garbage < large_for_java) {
    return fmt::format(
        "{}, which can use less of its heap under a limit below {}, unless it is given -XX:+UseG1GC", name,
        human(large_for_java));
  }
  if (!runtime.heap_share) return name + ", whose need depends on when it collects garbage";
  if (needs_large_heap(runtime, size)) {
    return fmt::format("{}, whose heap stops growing at {} under a limit below {}, unless it is given {}",
                       name, human(node_largest_heap), human(large_for_node),
                       runtime.heap_option(runtime.heap()));
  }
  return fmt::format("{}, whose heap is {:g}% of the limit", name, *runtime.heap_share * 100);
}

Bytes for_runtime(const Clues& clues) {
  const Bytes alone = clues.runtime.request_for(clues.runtime_size);
  return alone > Bytes{} ? round_up(alone + clues.beside_runtime) : alone;
}

std::string spell(Bytes request, const Clues& clues) {
  return clues.option.empty() ? human(request) : as_option(request, clues.option, clues.units);
}

// A job that lost a process or was held back never showed what it wanted.
bool ran_freely(const Report& report) {
  return !is_news(report) && report.memory.stalled.value_or(Seconds{}) == Seconds{};
}

Advice ask_for_more(const Report& report, const Clues& clues) {
  const Bytes reached = limit_reached(report).value_or(Bytes{});
  const Bytes asked = report.limits.requested.value_or(reached);
  const double growth = report.verdict == Verdict::stalled
                            ? growth_after_stall
                            : std::clamp(1 + 2 * clues.growth, growth_after_kill, growth_after_climb);
  const Bytes fitting = request_for_need(std::max(reached, report.memory.need.value_or(Bytes{})));
  const auto unknown = fmt::format("Its need is unknown, only that it is more than {}.", human(reached));
  if (report.verdict == Verdict::soft_limit && clues.soft_limit_is_fixed) {
    const Bytes soft = std::max(round_up(share_of(reached, growth)), fitting);
    const Bytes request = soft < asked ? asked : request_for_need(soft);
    return {
        request,
        fmt::format("{} A larger request alone would not help: raise the soft limit, as with --soft {}M{}.",
                    unknown, whole_mebibytes(soft),
                    request == asked ? "" : ", and ask for " + spell(request, clues))};
  }
  const Bytes had = asked + report.memory.borrowed.value_or(Bytes{});
  const Bytes request = std::max({round_up(share_of(had, growth)), fitting, for_runtime(clues)});
  constexpr std::string_view cache =
      "It may fit with a faster disk, since part of the limit was file cache that was still to be written.";
  return {request, fmt::format("{} Try {}.", clues.stuck_cache ? cache : unknown, spell(request, clues))};
}

// Nothing if its own limit had room: then somebody else's was in the way.
std::optional<Advice> after_crawl(const Report& report, Bytes need, Bytes files, const Clues& clues) {
  const Bytes asked = report.limits.requested.value_or(unlimited);
  if ((need + report.memory.mapped.value_or(Bytes{})) * 2 < asked) return std::nullopt;
  const Bytes request = round_up(std::clamp(request_for_need(need, files), asked * 2, asked * most_growth));
  constexpr std::string_view why = "crawled because that left no room for its mapped files";
  return Advice{request,
                fmt::format("It needed {}, and {}. Try {}.", human(need), why, spell(request, clues))};
}

Advice after_full_heap(Bytes need, Bytes asked, const Clues& clues) {
  const std::string facts = fmt::format("It failed after using at least {}.", human(need));
  if (!heap_has_stopped_growing(clues.runtime)) {
    const Bytes request = std::max(round_up(asked * 2), for_runtime(clues));
    return {request, fmt::format("{} It runs {}. If that heap was full, try {}.", facts,
                                 describe(clues.runtime, clues.runtime_size), spell(request, clues))};
  }
  const Bytes heap = clues.runtime.heap();
  const Bytes request = std::max(asked, round_up(heap * 3));
  return {request,
          fmt::format("{} It runs Node.js, whose heap stops growing with the limit at {}. If that heap was "
                      "full, give it {} and ask for {}.",
                      facts, human(heap), clues.runtime.heap_option(heap * 2), spell(request, clues))};
}

}  // namespace

const char* Runtime::name() const {
  return std::array{"", "Java", "Node.js", "a Go program", ".NET"}.at(static_cast<std::size_t>(kind));
}

Bytes Runtime::heap() const {
  const Bytes size = share_of(memory, heap_share.value_or(0));
  if (kind != Kind::node) return size;
  // The threshold is a GiB lower, so that a machine counts whose hardware keeps some for itself.
  return std::min(size, node_largest_heap * (memory >= large_for_node - mebibytes(1024) ? 2 : 1));
}

std::string Runtime::heap_option(Bytes size) const {
  if (kind == Kind::java) return fmt::format("-Xmx{}m", whole_mebibytes(size));
  if (kind == Kind::node) return fmt::format("--max-old-space-size={}", whole_mebibytes(size));
  return fmt::format("the variable DOTNET_GCHeapHardLimit={:#x}", size.count);
}

Bytes Runtime::request_for(Bytes size) const {
  constexpr Bytes outside_heap = mebibytes(16);
  if (kind == Kind::none) return {};
  if (needs_whole_heap(*this, size)) return std::max(size * garbage, large_for_java + mebibytes(1));
  if (!heap_share) return size * garbage;
  const Bytes request =
      std::max(size * garbage, share_of(size - outside_heap, 1 / (*heap_share * old_share)));
  if (needs_large_heap(*this, size)) return std::max(request, large_for_node);
  // Under a limit of 512 MiB or less, Node.js collects four times as often as just above it.
  constexpr Bytes roomy_for_node = mebibytes(640);
  constexpr Bytes little_to_collect = mebibytes(64);
  return kind == Kind::node && size > little_to_collect ? std::max(request, roomy_for_node) : request;
}

Bytes request_for_need(Bytes need, Bytes mapped) {
  return round_up(share_of(need, 1 + spare_share) + std::max(spare_cache, share_of(mapped, 1 + spare_share)));
}

std::string as_option(Bytes request, std::string_view option, int units) {
  return fmt::format("{}={}M", option, (whole_mebibytes(request) + units - 1) / units);
}

Bytes least_spare(Bytes need) { return std::max(share_of(need, spare_share), spare_cache / 2); }

std::optional<Bytes> limit_reached(const Report& report) {
  const Limits& limits = report.limits;
  auto own = report.verdict == Verdict::soft_limit ? limits.soft : limits.hard;
  if (!own) own = limits.requested;
  if (!own || !asked_too_little(report.verdict)) return std::nullopt;
  if (report.verdict != Verdict::soft_limit) *own += report.memory.borrowed.value_or(Bytes{});
  // A scheduler's own limit on the request may have come first, or be the only one.
  return std::min(*own, limits.outer.value_or(OuterLimit{}).bytes.value_or(unlimited));
}

NeedIs classify_need(const Report& report, NeedIs at_best) {
  if (asked_too_little(report.verdict)) return NeedIs::more_than;
  return ran_freely(report) && report.job.exit_code == 0 ? at_best : NeedIs::at_least;
}

std::optional<Advice> advise(const Report& report, const Clues& clues) {
  if (asked_too_little(report.verdict)) return ask_for_more(report, clues);
  if (is_news(report) || !report.memory.need) return std::nullopt;
  const Bytes need = *report.memory.need;
  if (clues.files_in_use) return after_crawl(report, need, *clues.files_in_use, clues);
  if (!ran_freely(report)) return std::nullopt;

  const auto asked = report.limits.requested;
  const bool failed = report.job.exit_code != 0;
  if (failed && clues.heap_may_be_full && (asked || heap_has_stopped_growing(clues.runtime))) {
    return after_full_heap(need, asked.value_or(Bytes{}), clues);
  }
  // With no request to keep, any figure would be taken for the answer.
  if (!asked && !clues.unseen_work.empty()) return std::nullopt;

  if (clues.with_tmpfs_files > asked.value_or(need)) {
    const Bytes request = request_for_need(clues.with_tmpfs_files);
    return Advice{
        request, fmt::format("It needed at least {}, and perhaps {} with files in tmpfs. Ask for {} or more.",
                             human(need), human(clues.with_tmpfs_files), human(request))};
  }

  const Bytes mapped = report.memory.mapped.value_or(Bytes{});
  const bool partial = is_lower_bound(classify_need(report, report.memory.need_is.value_or(NeedIs::exact)));
  const Bytes for_need = request_for_need(need, mapped);
  const Bytes fitting = std::max({for_need, for_runtime(clues), clues.for_steps});
  std::string facts = fmt::format("It needed {}{}{}", partial ? "at least " : "", human(need),
                                  failed ? " as far as it got" : "");
  if (!clues.unseen_work.empty()) {
    facts += fmt::format(", and may need more: {}", clues.unseen_work);
  } else if (fitting == clues.for_steps) {
    facts += ", and its steps have limits of their own";
  } else if (for_runtime(clues) > for_need) {
    facts += ", and runs " + describe(clues.runtime, clues.runtime_size);
  } else if (mapped > spare_cache) {
    facts += fmt::format(", beside {} of mapped files", human(mapped));
  } else if (asked && (need > *asked || (fitting < *asked && !partial))) {
    facts += " and requested " + human(*asked);
  }
  if (asked && need <= *asked && (fitting >= *asked || partial)) {
    return Advice{*asked, fmt::format("{}. Keep the request of {}.", facts, spell(*asked, clues))};
  }
  return Advice{fitting,
                fmt::format("{}. Ask for {}{}.", facts, spell(fitting, clues), partial ? " or more" : "")};
}

}  // namespace cgleash
