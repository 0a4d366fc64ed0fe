// The exit/hold report, as cgleash-report(5) describes it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cgleash/enclosure/limits.hpp"
#include "cgleash/judge/advice.hpp"
#include "cgleash/judge/evidence.hpp"
#include "cgleash/judge/facts.hpp"
#include "cgleash/judge/verdict.hpp"

namespace cgleash {

constexpr int report_format = 1;

// HTCondor's hold code for a job that outgrew its request, and two of its subcodes.
constexpr int out_of_resources = 34;
constexpr int memory_subcode = 102;
constexpr int disk_subcode = 104;

struct Hold {
  int code = out_of_resources;
  int subcode = memory_subcode;
  std::string reason;
};

struct Report {
  Verdict verdict = Verdict::running;
  std::string summary;
  std::optional<Hold> hold;
  std::optional<Advice> advice;
  JobFacts job;
  Limits limits;
  MemoryFacts memory;
  std::vector<Event> events;
  std::vector<std::string> warnings;
  std::optional<std::string> timeline;  // An absolute path.
};

Report make_report(const Evidence& evidence);

// Whether the job's owner should hear of this run without asking.
inline bool is_news(const Report& report) {
  return !ended_itself(report.verdict) || report.memory.oom_killed == true;
}

}  // namespace cgleash
