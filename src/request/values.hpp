// Sizes, durations and signals as people type them. A bad one is a Failure that gives the cause and the fix.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace cgleash {

// "max" is `unlimited`.
Bytes parse_size(std::string_view text);

// A plain number is bytes, as stat and "wc -c" give it.
Bytes parse_input_size(std::string_view text);

Amount parse_amount(std::string_view text);
Seconds parse_duration(std::string_view text);
Seconds parse_duration_or_zero(std::string_view text);

// For these two, "max" is no limit.
std::optional<Seconds> parse_time_limit(std::string_view text);
std::optional<int> parse_process_limit(std::string_view text);

int parse_signal(std::string_view text);
bool parse_switch(std::string_view text);

// Without the blanks around it. An empty one, as from an unset variable, is none.
std::optional<std::string> parse_label(std::string_view text);

}  // namespace cgleash
