// The figures in a job ad.
#include <cmath>
#include <limits>
#include <utility>

#include "cgleash/text.hpp"
#include "report/read/ads.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

// What is unknown is NaN, which every operation passes on.
class Calculator {
 public:
  explicit Calculator(const Ad& ad) : ad_(ad) {}

  double whole(std::string_view text) {
    const Value value = sum(text);
    return trim(text).empty() ? value.number : unknown.number;
  }

 private:
  struct Value {
    double number;
    bool is_integer = false;  // A quotient of two of these is rounded down.
  };
  static constexpr Value unknown{std::numeric_limits<double>::quiet_NaN(), false};

  static char take(std::string_view& text, std::string_view symbols) {
    text = trim(text);
    if (text.empty() || symbols.find(text.front()) == std::string_view::npos) return '\0';
    return std::exchange(text, text.substr(1)).front();
  }

  Value sum(std::string_view& text) {
    Value result = product(text);
    while (const char symbol = take(text, "+-")) {
      const Value next = product(text);
      result = {result.number + (symbol == '+' ? next.number : -next.number),
                result.is_integer && next.is_integer};
    }
    return result;
  }

  Value product(std::string_view& text) {
    Value result = term(text);
    while (const char symbol = take(text, "*/")) {
      const Value next = term(text);
      result = {symbol == '*' ? result.number * next.number : result.number / next.number,
                result.is_integer && next.is_integer};
      if (result.is_integer) result.number = std::trunc(result.number);
    }
    return result;
  }

  Value term(std::string_view& text) {
    // This also ends attributes that refer to each other.
    if (--terms_left_ < 0) return unknown;
    if (take(text, "(") != '\0') {
      const Value inner = sum(text);
      return take(text, ")") != '\0' ? inner : unknown;
    }
    std::string_view word = text.substr(0, text.find_first_of(" +-*/()"));
    text.remove_prefix(word.size());
    if (const auto number = to_number(word)) return {*number, to_integer(word).has_value()};
    if (same_letters(word.substr(0, 3), "my.")) word.remove_prefix(3);
    const std::string expression = ad_.expression(word).value_or("");
    if (const auto number = to_number(expression)) return {*number, to_integer(expression).has_value()};
    std::string_view rest = expression;
    const Value value = expression.empty() ? unknown : sum(rest);
    return trim(rest).empty() ? value : unknown;
  }

  const Ad& ad_;
  int terms_left_ = 100;
};

}  // namespace

std::optional<double> evaluate(const Ad& ad, std::string_view expression) {
  const double value = Calculator(ad).whole(expression);
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

std::optional<Bytes> size_in(const Ad& ad, std::string_view name, Bytes unit) {
  const double bytes = evaluate(ad, name).value_or(0) * static_cast<double>(unit.count);
  if (bytes < 1 || bytes >= static_cast<double>(unlimited.count)) return std::nullopt;
  return Bytes{std::llround(bytes)};
}

std::optional<Measured> measured_in(const Ad& ad) {
  const auto verdict = value_named<Verdict>(lowercase(text_of(ad, "ChirpCgleashVerdict")), verdict_names);
  // The attributes outlive a run.
  const auto run = ad.count("ChirpCgleashRun");
  if (!verdict || verdict == Verdict::running || (run && run < ad.count("NumShadowStarts"))) {
    return std::nullopt;
  }
  return Measured{.verdict = *verdict,
                  .summary = text_of(ad, "ChirpCgleashSummary"),
                  .need = size_in(ad, "ChirpCgleashNeedMB", mebibytes(1)),
                  .need_is = value_named<NeedIs>(lowercase(text_of(ad, "ChirpCgleashNeedIs")), need_is_names),
                  .advice = size_in(ad, "ChirpCgleashAdviceMB", mebibytes(1)),
                  .limit = size_in(ad, "ChirpCgleashLimitMB", mebibytes(1))};
}

}  // namespace cgleash::report
