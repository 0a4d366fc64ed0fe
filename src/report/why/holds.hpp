// The memory holds in what someone pasted.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/read/ad_values.hpp"
#include "report/why/hold_messages.hpp"
#include "report/why/policy.hpp"

namespace cgleash::report {

// The strings are empty where the text does not tell.
struct MemoryHold {
  HoldMessage message;
  std::string job;
  std::string reason;
  bool past = false;                // Released, removed or retried since, so the ad may have changed.
  bool removed = false;             // The reason is that of a removal.
  bool took_wrapper_along = false;  // So the kill came from outside the job.
  std::string present_hold;         // The reason of a later hold that is not about memory.
  std::optional<Megabytes> request;
  std::string request_expression;        // When the request is not a plain number.
  std::optional<Megabytes> provisioned;  // Never 0.
  std::optional<Megabytes> resident;
  std::optional<std::int64_t> request_cpus;
  std::optional<std::int64_t> provisioned_cpus;
  PolicyFinding policy;  // For a wording that is not HTCondor's own.
  std::optional<Measured> measured;

  friend bool operator==(const MemoryHold&, const MemoryHold&) = default;
};

// The latest one that the ad tells of.
std::optional<MemoryHold> memory_hold_in(const Ad& ad);

// cgleash ended the job at a limit on time or processes.
bool is_for_other_limit(const MemoryHold& hold);

// What the text alone gives as the cause. Nothing if that is not a lack of memory.
std::optional<Verdict> verdict_of(const MemoryHold& hold);

bool is_kernel_kill(const MemoryHold& hold);

// Its highest real memory that the text gives as a measurement.
std::optional<Megabytes> sample_of(const MemoryHold& hold);

// The job died at about its request, in a slot far larger than that.
bool died_near_request(const MemoryHold& hold);

// The limit or threshold that the job most likely passed.
std::optional<Megabytes> limit_of(const MemoryHold& hold);

struct Holds {
  std::vector<MemoryHold> memory;
  std::vector<std::string> other_reasons;
};

// The text is what unquote_mail() gave. If another scheduler's message explains it, words that a site
// might use are taken for prose. Throws a Failure only for broken JSON.
Holds find_holds(std::string_view text, bool is_explained = false);

}  // namespace cgleash::report
