// A ClassAd as HTCondor writes it: one "Name = expression" a line. Only literals are understood.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "cgleash/units.hpp"

namespace cgleash {

// With a backslash before each of the special characters.
std::string with_backslashes(std::string_view text, std::string_view special);

class Ad {
 public:
  Ad() = default;

  // Throws a Failure that names the line.
  explicit Ad(std::string_view text);

  void set(std::string_view name, std::string_view expression);

  // Names match in any letter case. An attribute that is missing, or of another type, gives nothing.
  [[nodiscard]] std::optional<std::string> expression(std::string_view name) const;
  [[nodiscard]] std::optional<std::string> string(std::string_view name) const;
  [[nodiscard]] std::optional<std::int64_t> count(std::string_view name) const;  // From 0 to 2^31 - 1.
  [[nodiscard]] std::optional<bool> boolean(std::string_view name) const;

  // A positive number of MiB, which may have a fraction.
  [[nodiscard]] std::optional<Bytes> megabytes(std::string_view name) const;

 private:
  std::map<std::string, std::string> expressions_;
};

bool is_attribute_name(std::string_view text);

// A DAG's node without its splices and numbers: align_s1, align:12 and sub+align7 give align. It is group 1
// of
// ^(?:.*\+)?(.+?)[0-9]*(?:[-_:.][A-Za-z]*[0-9][A-Za-z0-9]*)*[-_:.]*$
std::string kind_of_node(std::string_view name);

// The only escape in a string is \". For text that starts with a string, this finds its end, or else npos.
std::size_t closing_quote(std::string_view text);
std::string string_literal(std::string_view value);

}  // namespace cgleash
