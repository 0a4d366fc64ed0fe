// What the wrapper's unit tests share.
#pragma once

#include <fmt/format.h>

#include <random>
#include <string>

#include "catch.hpp"
#include "cgleash/launch.hpp"
#include "cgleash/report.hpp"
#include "folder.hpp"
#include "htcondor/job.hpp"

namespace cgleash::htcondor {

constexpr std::string_view old_version = "23.9.6";
constexpr std::string_view new_version = "25.14.1";

// What the policy files put into a job's ad.
constexpr const char* under_policy =
    "CgleashHolds = true\nWantRemoteUpdates = true\nCgleashExitHold = rule\nOnExitHold = CgleashExitHold || "
    "false\n";

inline Report report_of(Verdict verdict, Enforcement how = Enforcement::cgroup_v2) {
  return {.verdict = verdict, .summary = "Summary.", .limits = {.enforcement = how, .hard = mebibytes(100)}};
}

inline Ad machine_ad(std::int64_t slot, std::string_view version = new_version) {
  return Ad(fmt::format("Memory = {}\nCondorVersion = \"$CondorVersion: {} 2026-01-01 $\"\n", slot, version));
}

inline Job job_in(std::int64_t slot, std::string_view ad, std::string_view version = new_version) {
  return {{"job"}, Ad(fmt::format("ClusterId = 7\n{}", ad)), machine_ad(slot, version), {mebibytes(slot), {}},
          {},      is_old_starter(machine_ad(slot, version))};
}

// With execute-node.conf and startd-cron.conf.
inline Job on_node_that_holds(Job job) {
  job.machine.set("CgleashNodeSocket", "\"/socket\"");
  for (const char* rule : {"PREEMPT", "WANT_HOLD", "WANT_HOLD_REASON", "MaxJobRetirementTime"}) {
    job.machine.set(rule, "MY.CgleashHoldAt > MY.JobStart");
  }
  return job;
}

inline Site site_with(std::string_view text) {
  return make_site(parse_site_config(text, "site.conf", check_site_line));
}

inline bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline std::string joined(const std::vector<std::string>& lines) {
  std::string text;
  for (const auto& line : lines) text += line + "\n";
  return text;
}

inline std::string joined(const std::vector<Warning>& warnings) {
  std::string text;
  for (const auto& warning : warnings) text += warning.text + "\n";
  return text;
}

// The same on every run and with every standard library.
class Dice {
 public:
  std::size_t below(std::size_t bound) { return engine_() % bound; }
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(below(static_cast<std::size_t>(high - low + 1)));
  }

  // Rich in the bytes that mean something to a parser.
  std::string text(std::size_t longest) {
    constexpr std::string_view special = "\"\\ =\n\r\t#'/é";
    std::string text(below(longest + 1), 'x');
    for (char& c : text) c = below(2) == 0 ? special[below(special.size())] : static_cast<char>(below(256));
    return text;
  }

 private:
  std::mt19937_64 engine_{20261225};
};

}  // namespace cgleash::htcondor
