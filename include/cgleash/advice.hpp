// What to ask for next time.
#pragma once

#include "cgleash/report.hpp"

namespace cgleash {

// A runtime that collects garbage. What it holds depends on its limit, so its need is no safe request.
struct Runtime {
  enum class Kind { none, java, node, go, dotnet };
  Kind kind = Kind::none;
  std::optional<double> heap_share;  // The part of the limit that it takes for its heap, if it goes by that.
  Bytes memory = unlimited;          // What it takes for the limit: the machine's, unless it can see one.
  std::optional<Bytes> fixed_heap;   // Java's, where it chooses its collector by that memory.

  [[nodiscard]] const char* name() const;
  [[nodiscard]] Bytes heap() const;                         // How large it can get, by its `heap_share`.
  [[nodiscard]] std::string heap_option(Bytes size) const;  // The setting that gives it another.
  [[nodiscard]] Bytes request_for(Bytes size) const;        // The least under which it can hold this much.
};

// What the advice must know, beyond the figures of the report.
struct Clues {
  Runtime runtime;  // The one that needs the largest request, and the most that it held.
  Bytes runtime_size;
  bool heap_may_be_full = false;
  // The job crawled, reading its mapped files back in. This is a guess at how much of them it uses.
  std::optional<Bytes> files_in_use;
  // At the kill, so much of the limit was cache that the kernel could not free. The need may well fit.
  std::optional<Bytes> stuck_cache;
  Bytes with_tmpfs_files;        // What a polled job may have held, with the files that no process mapped.
  std::string_view unseen_work;  // Why the request may have to cover more than this run has shown.
  double growth = 0;  // At the end: how much more it would take in as long again, as a share of its limit.
  bool soft_limit_is_fixed = false;  // It does not rise with the request.
};

constexpr double growth_after_kill = 1.5;

// A round request that holds this need, with room for the mapped files and the cache that keep a job fast.
Bytes request_for_need(Bytes need, Bytes mapped = {});

// A need may be this much above its figure, and still fit the advice.
Bytes least_spare(Bytes need);

// A round request for a job whose need is only known to be more than this limit.
Bytes request_above_limit(Bytes limit);

// For a job that asked too little, the limit that ended it.
std::optional<Bytes> limit_reached(const Report& report);

// What the figure of the need is, given what it would be for a job that succeeded.
NeedIs classify_need(const Report& report, NeedIs at_best);

std::optional<Advice> advise(const Report& report, const Clues& clues = {});

}  // namespace cgleash
