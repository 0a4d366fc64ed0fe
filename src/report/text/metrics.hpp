// Prometheus's text format, for node_exporter's textfile collector.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "htcondor/ad.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {

inline std::string label_pair(std::string_view label, std::string_view value) {
  return fmt::format("{}=\"{}\"", label, with_backslashes(clip_name(value, 200), R"(\")"));
}

// Every figure is a gauge, because the jobs that it covers change from one run to the next.
class Metrics {
 public:
  void begin(std::string_view name, std::string_view help) {
    name_ = fmt::format("cgleash_{}", name);
    heading_ = fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", name_, help);
  }

  // What was not measured has no series.
  void add(std::string_view labels, std::optional<double> value) {
    if (!value) return;
    text_ += std::exchange(heading_, {});
    text_ += labels.empty() ? fmt::format("{} {}\n", name_, *value)
                            : fmt::format("{}{{{}}} {}\n", name_, labels, *value);
  }

  std::string text() && { return std::move(text_); }

 private:
  std::string name_;
  std::string heading_;
  std::string text_;
};

}  // namespace cgleash::report
