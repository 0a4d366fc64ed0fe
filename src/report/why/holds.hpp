// HTCondor's holds for memory: their messages, the policies behind them, and what they mean.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cgleash/units.hpp"
#include "htcondor/ad.hpp"
#include "report/read/ads.hpp"
#include "report/why/why.hpp"

namespace cgleash::report {

// Memory is counted as HTCondor prints it. Its "megabytes" are MiB.
using Megabytes = std::int64_t;
constexpr Megabytes most_megabytes = whole_mebibytes(unlimited);

struct HoldMessage {
  enum class Wording {
    cgroup,            // Job has gone over [cgroup] memory limit of N megabytes.
    docker,            // Docker job has gone over memory limit of N Mb
    no_figures,        // Job has encountered an out-of-memory event.
    worker_node,       // Worker node is out of memory
    before_start,      // Job was OOM killed by cgroup memory limit before it could start.
    cannot_allocate,   // Failed to execute '...': (errno=12: 'Cannot allocate memory')
    startd_policy,     // memory usage exceeded request_memory
    ours,              // cgleash: Killed at ...
    other_expression,  // Whatever a site's or a submitter's policy says.
  };

  Wording wording = Wording::cgroup;
  std::optional<Megabytes> limit;  // Never 0.
  std::optional<Megabytes> usage;
  bool usage_is_peak = false;
  bool checkpointing = false;
  std::string slot;  // As slot1_2@node, or empty.

  friend bool operator==(const HoldMessage&, const HoldMessage&) = default;
};

// HTCondor's wordings and ours, wherever they stand and however they are wrapped.
std::vector<HoldMessage> find_hold_messages(std::string_view text);

struct PolicyFinding {
  enum class Subject {
    memory,
    virtual_size,
    disk,
    unclear,  // It tests several things, and the ad does not show which it was.
    broken,   // It could not be evaluated.
  };

  Subject subject = Subject::memory;
  std::string attribute;  // The one that is too high. For a broken expression, one that the ad lacks.
  std::optional<Bytes> used;
  std::optional<Bytes> allowed;

  friend bool operator==(const PolicyFinding&, const PolicyFinding&) = default;
};

// The reason quotes the expression, or is free text.
PolicyFinding examine_policy(std::string_view reason, const Ad& ad);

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

Explanation explain_hold(const MemoryHold& hold);

// The request to try, where the hold tells the limit and the job does not ask for that much already.
std::optional<Megabytes> advised_request(const MemoryHold& hold);

// For a hold or removal whose wording is a policy's.
void explain_policy(const MemoryHold& hold, Explanation& out);

}  // namespace cgleash::report
