#include "judge/advice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace cgleash {
namespace {

constexpr double spare_share = 1.0 / 8;       // For a need that varies from run to run.
constexpr Bytes spare_cache = mebibytes(16);  // For the job's programs and open files.
constexpr double growth_after_kill = 1.5;
constexpr double growth_after_stall = 2;  // It lacks room for its files too, and no figure shows how much.

// Four steps to each doubling: 64, 80, 96, 112, 128, 160 MiB and so on.
Bytes round_up(Bytes size) {
  const auto quarter = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(size.count)) / 4);
  const auto step = std::max(quarter, mebibytes(8).count);
  return {(size.count + step - 1) / step * step};
}

Advice ask_for_more(const Report& report) {
  const Bytes reached = limit_reached(report).value_or(Bytes{});
  const double growth = report.verdict == Verdict::stalled ? growth_after_stall : growth_after_kill;
  const Bytes request = std::max(round_up(share_of(report.limits.requested.value_or(reached), growth)),
                                 request_for_need(std::max(reached, report.memory.need.value_or(Bytes{}))));
  return {request, fmt::format("Its need is unknown, only that it is more than {}. Try {}.", human(reached),
                               human(request))};
}

}  // namespace

Bytes request_for_need(Bytes need) { return round_up(need + share_of(need, spare_share) + spare_cache); }

Bytes request_above_limit(Bytes limit) { return round_up(share_of(limit, growth_after_kill)); }

std::optional<Bytes> limit_reached(const Report& report) {
  const Limits& limits = report.limits;
  auto own = report.verdict == Verdict::soft_limit ? limits.soft : limits.hard;
  if (!own) own = limits.requested;
  if (!own || !asked_too_little(report.verdict)) return std::nullopt;
  // A scheduler's own limit on the request may have come first, or be the only one.
  return std::min(*own, limits.outer.value_or(OuterLimit{}).bytes.value_or(unlimited));
}

bool showed_its_need(const Report& report) {
  // A job that lost a process or was held back never showed what it wanted.
  return !is_news(report) && report.memory.stalled.value_or(Seconds{}) == Seconds{};
}

std::optional<Advice> advise(const Report& report) {
  if (asked_too_little(report.verdict)) return ask_for_more(report);
  if (!showed_its_need(report) || !report.memory.need) return std::nullopt;

  const Bytes need = *report.memory.need;
  const Bytes fitting = request_for_need(need);
  const auto needed =
      fmt::format("It needed {}{}", human(need), report.job.exit_code == 0 ? "" : " as far as it got");
  if (!report.limits.requested) {
    return Advice{fitting, fmt::format("{}. Ask for {}.", needed, human(fitting))};
  }
  const Bytes asked = *report.limits.requested;
  if (need <= asked && fitting >= asked) {
    return Advice{asked, fmt::format("{}. Keep the request of {}.", needed, human(asked))};
  }
  return Advice{fitting,
                fmt::format("{} and requested {}. Ask for {}.", needed, human(asked), human(fitting))};
}

}  // namespace cgleash
