#include "cgleash/judge/advice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace cgleash {
namespace {

// Four steps to each doubling: 64, 80, 96, 112, 128, 160 MiB and so on.
Bytes round_up(Bytes size) {
  const auto quarter = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(size.count)) / 4);
  const auto step = std::max(quarter, mebibytes(8).count);
  return {(size.count + step - 1) / step * step};
}

Advice ask_for_more(Verdict verdict, const Limits& limits, const MemoryFacts& memory) {
  const Bytes reached = limit_reached(verdict, limits).value_or(Bytes{});
  const Bytes asked = limits.requested.value_or(reached);
  // A thrashing job lacks room for its files as well, and no figure shows how much.
  const Bytes larger = verdict == Verdict::stalled ? round_up(asked * 2) : request_above_limit(asked);
  const Bytes request = std::max(larger, request_for_need(std::max(reached, memory.need.value_or(Bytes{}))));
  return {request, fmt::format("Its need is unknown, only that it is more than {}. Try {}.", human(reached),
                               human(request))};
}

}  // namespace

Bytes request_for_need(Bytes need) { return round_up(need + need / 8 + mebibytes(16)); }

Bytes request_above_limit(Bytes limit) { return round_up(limit + limit / 2); }

std::optional<Bytes> limit_reached(Verdict verdict, const Limits& limits) {
  auto own = verdict == Verdict::soft_limit ? limits.soft : limits.hard;
  if (!own) own = limits.requested;
  if (!own || !asked_too_little(verdict)) return std::nullopt;
  // A scheduler's own limit on the request may have come first, or be the only one.
  return std::min(*own, limits.outer.value_or(OuterLimit{}).bytes.value_or(unlimited));
}

bool showed_its_need(Verdict verdict, const MemoryFacts& memory) {
  // A job that lost a process or was held back never showed what it wanted.
  return ended_itself(verdict) && memory.oom_killed != true &&
         memory.stalled.value_or(Seconds{}) == Seconds{};
}

std::optional<Advice> advise(Verdict verdict, const JobFacts& job, const Limits& limits,
                             const MemoryFacts& memory) {
  if (asked_too_little(verdict)) return ask_for_more(verdict, limits, memory);
  if (!showed_its_need(verdict, memory) || !memory.need) return std::nullopt;

  const Bytes need = *memory.need;
  const Bytes fitting = request_for_need(need);
  const auto needed =
      fmt::format("It needed {}{}", human(need), job.exit_code == 0 ? "" : " as far as it got");
  if (!limits.requested) return Advice{fitting, fmt::format("{}. Ask for {}.", needed, human(fitting))};
  const Bytes asked = *limits.requested;
  if (need <= asked && fitting >= asked) {
    return Advice{asked, fmt::format("{}. Keep the request of {}.", needed, human(asked))};
  }
  return Advice{fitting,
                fmt::format("{} and requested {}. Ask for {}.", needed, human(asked), human(fitting))};
}

}  // namespace cgleash
