#include "cgleash/units.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

namespace cgleash {
namespace {

// One decimal, dropped when it is 0.
std::string in_units(Bytes size, Bytes unit, std::string_view name) {
  const auto tenths = (size.count + unit.count / 20) / (unit.count / 10);
  if (tenths % 10 == 0) return fmt::format("{} {}", tenths / 10, name);
  return fmt::format("{}.{} {}", tenths / 10, tenths % 10, name);
}

}  // namespace

Bytes Amount::of(Bytes whole) const {
  if (!percent) return size;
  const double part = static_cast<double>(whole.count) * *percent / 100;
  return {std::llround(std::min(part, static_cast<double>(unlimited.count)))};
}

Bytes page_size() { return {getpagesize()}; }

std::string human(Bytes size) {
  constexpr Bytes mib = mebibytes(1);
  constexpr Bytes gib = mebibytes(1024);
  if (size < kibibytes(1)) return fmt::format("{} B", size.count);
  if (size < mib) return fmt::format("{} KiB", size.count / 1024);
  if (size < mib * 10) return in_units(size, mib, "MiB");
  // Schedulers count in MiB, so a figure stays in MiB while people can still recognise it.
  if (size >= gib * 100 || size.count % gib.count == 0) return in_units(size, gib, "GiB");
  return fmt::format("{} MiB", (size + mib / 2).count / mib.count);
}

std::string duration(Seconds time) {
  if (time < Seconds(59.95)) {
    return fmt::format("{:.3g} s", static_cast<double>(std::llround(time.count() * 1000)) / 1000);
  }
  const auto seconds = std::llround(time.count());
  const auto two_units = [](long long large, const char* unit, long long small, const char* subunit) {
    return fmt::format("{} {}", large, unit) + (small == 0 ? "" : fmt::format(" {} {}", small, subunit));
  };
  if (seconds < 3600) return two_units(seconds / 60, "min", seconds % 60, "s");
  if (seconds < 86400) return two_units(seconds / 3600, "h", seconds / 60 % 60, "min");
  return two_units(seconds / 86400, "d", seconds / 3600 % 24, "h");
}

// gmtime() would load the time zone's file.
std::string utc_text(Seconds since_1970) {
  using namespace std::chrono;
  const auto moment = sys_seconds(floor<seconds>(since_1970));
  const year_month_day date{floor<days>(moment)};
  const hh_mm_ss time{moment - floor<days>(moment)};
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     time.hours().count(), time.minutes().count(), time.seconds().count());
}

}  // namespace cgleash
