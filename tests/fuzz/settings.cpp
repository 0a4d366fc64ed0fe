// Sizes, durations and signals, and config files up to the plan that they give.
#include <algorithm>
#include <csignal>

#include "cgleash/launch.hpp"
#include "cgleash/settings.hpp"
#include "target.hpp"

namespace cgleash::fuzz {
namespace {

void try_value(std::string_view text) {
  const auto size = accepted(parse_size, text);
  require(size == accepted(parse_size, " " + lowercase(text) + "\r\n"), "case and blanks do not matter");
  if (size) {
    require(*size >= Bytes{} && *size <= unlimited, "a size is in range");
    require(*size == Bytes{} || !to_integer(text), "a bare number is no size");
    require(*size == unlimited || parse_size(fmt::format("{}B", size->count)) == *size, "a size reads back");
    const auto shown = accepted(parse_size, human(*size));
    require(shown || *size > unlimited / 2, "a size that we print can be typed");
    require(std::abs((shown.value_or(*size) - *size).count) <= size->count / 2, "and is near the size");
  }
  if (const auto amount = accepted(parse_amount, text)) {
    const Bytes whole = mebibytes(1000);
    require(amount->percent || amount->size == size, "an amount is a percentage or a size");
    require(amount->of(whole) >= Bytes{} && amount->of(unlimited) <= unlimited, "an amount is in range");
    require(!amount->percent || amount->percent > 100 || amount->of(whole) <= whole, "a share is a part");
  }
  if (const auto time = accepted(parse_duration, text)) require(*time > Seconds{}, "a duration is positive");
  if (const auto signal = accepted(parse_signal, text)) {
    require(*signal > 0 && *signal <= SIGRTMAX, "a signal exists");
  }
}

Settings read(std::string_view text) {
  Settings settings;
  parse_config(text, "site.conf", [&](auto line, auto& place) { store_line(line, place, settings); });
  return settings;
}

bool same(const Settings& a, const Settings& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const auto& x, const auto& y) {
    return x.first == y.first && x.second.value == y.second.value && x.second.origin == y.second.origin;
  });
}

void try_plan(Settings settings, bool typed) {
  // Looking a user up would start a program.
  settings.erase("user");
  for (auto& [key, setting] : settings) setting.typed = typed;
  const auto plan = accepted([&] { return make_plan(settings, {}, {"job"}); });
  if (!plan || !plan->hard) return;
  require(plan->requested >= page_size() && plan->hard >= plan->requested, "the limit covers the request");
  require(plan->hard < unlimited && plan->soft <= plan->hard, "the soft limit is below the hard one");
  require(plan->swap.has_value(), "a limit comes with one on swap");
}

}  // namespace

void try_input(std::string_view input) {
  try_value(input);
  const auto settings = accepted(read, input);
  if (!has_bom_or_cr(input)) {
    const auto saved = accepted(read, with_bom_and_crlf(input));
    require(settings ? saved && same(*settings, *saved) : !saved, "a BOM and CRLF change nothing");
  }
  if (!settings) return;
  for (const auto& [key, setting] : *settings) {
    require(find_key(known_keys(), key) != nullptr, "only known keys are kept");
  }
  try_plan(*settings, false);
  try_plan(*settings, true);
}

}  // namespace cgleash::fuzz
