// What the launcher's unit tests share.
#pragma once

#include <ostream>
#include <string>

#include "catch.hpp"
#include "cgleash/text.hpp"
#include "cgleash/units.hpp"
#include "launcher/judge/evidence.hpp"

namespace cgleash {

inline std::ostream& operator<<(std::ostream& out, Bytes size) { return out << size.count << " B"; }

constexpr Bytes operator""_MiB(unsigned long long count) {
  return mebibytes(static_cast<std::int64_t>(count));
}

inline bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

// The report of a job that was cut short. Wherever a report has text from outside, it has `text`.
inline Report report_for(Cause cause, const std::string& text = "text") {
  const Evidence evidence{
      .limits = {{.hard = 256_MiB, .soft = 128_MiB}},
      .fate = {.cause = cause, .exit_code = 0, .oom_killed = true},
      .memory = {.need = 60_MiB},
      .cgroup = text,
      .outer = OuterLimit{text, 1024_MiB},
      .programs = {.table = {{text, 59_MiB}}, .largest = {{7, text, 59_MiB}}, .step = {text, 59_MiB, 1}},
      .events = {{Seconds(1), "oom-kill", text}},
      .warnings = {{text}}};
  Report report = judge({.command = {text, text},
                         .job = {.id = text},
                         .requested = 256_MiB,
                         .derivation = "RequestMemory",
                         .soft_is_share = true},
                        evidence);
  report.job.user = report.job.host = text;
  return report;
}

// The message of the Failure that `action` throws.
template <typename Action>
std::string refusal_of(Action action) {
  try {
    action();
  } catch (const Failure& failure) {
    return failure.what();
  }
  return "no failure";
}

}  // namespace cgleash
