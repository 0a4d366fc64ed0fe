// Numbers, sizes and times as schedulers write them. Each function gives nothing for any other text.
#pragma once

#include <optional>
#include <string_view>

#include "cgleash/units.hpp"

namespace cgleash::report {

// Since 1970, in UTC.
using Moment = Seconds;

// In 2001. A smaller number is no date of a job, but a spreadsheet's count of days, or a time since some
// start.
constexpr Moment earliest_moment{1e9};

// Not negative. One comma counts as the decimal point, unless it could part thousands, as in 1,024.
std::optional<double> read_number(std::string_view text);

// "3145728K", "412.5 MB", "8388608kb". All units are powers of 1024.
std::optional<Bytes> read_size(std::string_view text, Bytes plain_unit = {1});

// "1-02:00:00", "01:00:00", "00:01.234", or a number of seconds.
std::optional<Seconds> read_clock_time(std::string_view text);

// "1h 3m 55s", "352ms", or a number of `plain_unit`.
std::optional<Seconds> read_duration(std::string_view text, Seconds plain_unit);

// "2026-03-02", which "T08:00", ":05.120" and "Z" or "+01:00" may follow. It is local time without the last.
std::optional<Moment> read_date(std::string_view text);

// A date, or a number of `plain_unit` since 1970.
std::optional<Moment> read_moment(std::string_view text, Seconds plain_unit);

}  // namespace cgleash::report
