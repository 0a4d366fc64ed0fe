#include "cgleash/htcondor/ad.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cgleash/sys/failure.hpp"
#include "cgleash/sys/fd.hpp"
#include "cgleash/sys/text.hpp"

namespace cgleash::htcondor {
namespace {

Ad read_ad(std::string_view kind, std::string_view variable, const char* path, bool (*is_whole)(const Ad&),
           std::string_view needed) {
  if (path == nullptr || *path == '\0') {
    throw Failure("there is no {}: ${} is not set. Outside HTCondor, run cgleash instead.", kind, variable);
  }
  // A pipe in the ad's place must not keep us waiting.
  const Fd file = open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
  const auto text = file ? read_all(file.get()) : std::nullopt;
  if (!text) throw Failure("cannot read the {} {}: {}.", kind, in_quotes(path), reason());
  try {
    Ad ad(*text);
    if (!is_whole(ad)) throw Failure("it has no {}", needed);
    return ad;
  } catch (const Failure& failure) {
    throw Failure("the {} {} is damaged: {}.", kind, in_quotes(path), failure.what());
  }
}

}  // namespace

bool is_attribute_name(std::string_view text) {
  return !text.empty() &&
         lowercase(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
}

Ad::Ad(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  for (int number = 1; !text.empty(); ++number) {
    const auto end = std::min(text.find('\n'), text.size());
    const auto line = trim(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
    if (line.empty() || line.starts_with('#')) continue;
    const auto equals = line.find('=');
    if (equals == 0 || equals >= line.size() - 1) throw Failure("line {} is not \"Name = value\"", number);
    expressions_[lowercase(trim(line.substr(0, equals)))] = trim(line.substr(equals + 1));
  }
}

std::optional<std::string> Ad::expression(std::string_view name) const {
  const auto found = expressions_.find(lowercase(name));
  if (found == expressions_.end() || lowercase(found->second) == "undefined") return std::nullopt;
  return found->second;
}

std::optional<std::string> Ad::string(std::string_view name) const {
  const std::string text = expression(name).value_or("");
  if (text.size() < 2 || text.front() != '"' || text.back() != '"') return std::nullopt;
  std::string value;
  const std::size_t last = text.size() - 1;
  for (std::size_t i = 1; i < last; ++i) {
    if (text[i] == '"') return std::nullopt;
    // The only escape is \", and a backslash before the closing quote is not one.
    if (text[i] == '\\' && text[i + 1] == '"' && i + 1 < last) ++i;
    value += text[i];
  }
  return value;
}

std::optional<std::int64_t> Ad::count(std::string_view name) const {
  const auto number = to_integer(expression(name).value_or(""));
  return number >= 0 && number <= std::numeric_limits<std::int32_t>::max() ? number : std::nullopt;
}

std::optional<bool> Ad::boolean(std::string_view name) const {
  const std::string text = lowercase(expression(name).value_or(""));
  return text == "true" || text == "false" ? std::optional(text == "true") : std::nullopt;
}

std::optional<Bytes> Ad::megabytes(std::string_view name) const {
  const double number = to_number(expression(name).value_or("")).value_or(0);
  const double bytes = number * static_cast<double>(mebibytes(1).count);
  const bool sane =
      bytes >= static_cast<double>(page_size().count) && bytes < static_cast<double>(unlimited.count);
  if (!sane) return std::nullopt;
  return Bytes{std::llround(bytes)};
}

Ad read_job_ad(const char* path) {
  const auto is_whole = [](const Ad& ad) { return ad.count("ClusterId").has_value(); };
  return read_ad("job ad", "_CONDOR_JOB_AD", path, is_whole, "ClusterId");
}

Ad read_machine_ad(const char* path) {
  const auto is_whole = [](const Ad& ad) { return ad.megabytes("Memory").has_value(); };
  return read_ad("machine ad", "_CONDOR_MACHINE_AD", path, is_whole, "Memory that is a number of MiB");
}

}  // namespace cgleash::htcondor
