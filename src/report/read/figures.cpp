#include "report/read/figures.hpp"

#include <array>
#include <cmath>
#include <ctime>
#include <unordered_map>

#include "cgleash/settings.hpp"
#include "cgleash/text.hpp"
#include "report/read/input.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

bool take_one_of(std::string_view& text, std::string_view characters) {
  if (text.empty() || characters.find(text.front()) == std::string_view::npos) return false;
  text.remove_prefix(1);
  return true;
}

std::string_view take_figure(std::string_view& text) {
  const auto in_figure = [](char c) { return (c >= '0' && c <= '9') || c == '.' || c == ','; };
  const std::string_view figure(text.begin(), std::ranges::find_if_not(text, in_figure));
  text.remove_prefix(figure.size());
  return figure;
}

std::optional<Seconds> if_sane(double seconds) {
  if (!(seconds >= 0 && seconds <= longest_time.count())) return std::nullopt;
  return Seconds(std::round(seconds * 1e6) / 1e6);  // So that 58300 ms and 58.3 s are the same.
}

// How far the local clock is ahead of UTC when it shows this time.
Seconds local_lead(Seconds shown) {
  // mktime() looks at the time zone's file on each call. Clocks are changed on the half hour at the finest.
  static std::unordered_map<std::time_t, Seconds> known;
  const std::time_t half_hour = static_cast<std::time_t>(shown.count()) / 1800 * 1800;
  const auto [place, is_new] = known.try_emplace(half_hour);
  if (is_new) {
    std::tm parts{};
    gmtime_r(&half_hour, &parts);
    parts.tm_isdst = -1;
    place->second = Seconds(half_hour - std::mktime(&parts));
  }
  return place->second;
}

}  // namespace

std::optional<double> read_number(std::string_view text) {
  auto number = to_number(text);
  if (const auto comma = number ? std::string_view::npos : text.find(','); comma != std::string_view::npos) {
    if (text.size() - comma == 4 && !text.starts_with('0')) return std::nullopt;
    number = to_number(std::string(text).replace(comma, 1, "."));
  }
  return number >= 0 && std::isfinite(number.value_or(0)) ? number : std::nullopt;
}

std::optional<Bytes> read_size(std::string_view text, Bytes plain_unit) {
  const std::string_view figure = text.substr(0, text.find_last_of("0123456789.,") + 1);
  const std::string_view name = trim(text.substr(figure.size()));
  const auto unit = name.empty() ? plain_unit : size_unit(name);
  if (!unit) return std::nullopt;
  const double bytes = read_number(trim(figure)).value_or(-1) * static_cast<double>(unit->count);
  if (bytes < 0 || bytes >= static_cast<double>(unlimited.count)) return std::nullopt;
  return Bytes{std::llround(bytes)};
}

std::optional<Seconds> read_clock_time(std::string_view text) {
  double days = 0;
  if (const auto dash = text.find('-'); dash != std::string_view::npos) {
    days = to_number(text.substr(0, dash)).value_or(-1);
    text.remove_prefix(dash + 1);
  }
  double seconds = 0;
  int parts = 0;
  do {
    const auto part = to_number(take_figure(text));
    if (!part || ++parts > 3) return std::nullopt;
    seconds = seconds * 60 + *part;
  } while (take_one_of(text, ":"));
  return text.empty() && days >= 0 ? if_sane(days * 86400 + seconds) : std::nullopt;
}

std::optional<Seconds> read_duration(std::string_view text, Seconds plain_unit) {
  if (const auto plain = read_number(text)) return if_sane(*plain * plain_unit.count());
  constexpr auto units = std::to_array<std::pair<std::string_view, double>>(
      {{"ms", 0.001}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}, {"w", 7 * 86400}});
  double seconds = 0;
  do {
    const auto count = read_number(take_figure(text));
    text = trim(text);
    const auto* unit = std::ranges::find_if(
        units, [&](const auto& one) { return same_letters(text.substr(0, one.first.size()), one.first); });
    if (!count || unit == units.end()) return std::nullopt;
    seconds += *count * unit->second;
    text = trim(text.substr(unit->first.size()));
  } while (!text.empty());
  return if_sane(seconds);
}

std::optional<Moment> read_date(std::string_view text) {
  const std::string copy(text);
  std::string_view rest = copy;
  std::tm parts{};
  const auto take = [&](const char* format) {
    const char* end = strptime(rest.data(), format, &parts);
    if (end != nullptr) rest = {end, rest.data() + rest.size()};
    return end != nullptr;
  };
  if (!take(text.find('/') == 4 ? "%Y/%m/%d" : "%Y-%m-%d")) return std::nullopt;
  if (parts.tm_year < 70 || parts.tm_year > 300) return std::nullopt;  // They count from 1900.
  const auto date = std::chrono::year(1900 + parts.tm_year) / (parts.tm_mon + 1) / parts.tm_mday;
  if (!date.ok() || (take_one_of(rest, "Tt ") && !take("%H:%M"))) return std::nullopt;
  const double seconds = take_one_of(rest, ":") ? to_number(take_figure(rest)).value_or(61) : 0;
  const bool is_local = rest.empty();
  if (seconds >= 61 || (!is_local && !(take("%z") && rest.empty()))) return std::nullopt;
  const Seconds shown = std::chrono::sys_days(date).time_since_epoch() +
                        Seconds(parts.tm_hour * 3600 + parts.tm_min * 60 + seconds);
  return shown - (is_local ? local_lead(shown) : Seconds(parts.tm_gmtoff));
}

std::optional<Moment> read_moment(std::string_view text, Seconds plain_unit) {
  if (const auto date = read_date(text)) return date;
  const double seconds = read_number(text).value_or(0) * plain_unit.count();
  return seconds >= earliest_moment.count() ? if_sane(seconds) : std::nullopt;
}

}  // namespace cgleash::report
