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

// How a job, or its allocation, fared under its limit.
struct Pressure {
  // It crawled, reading its mapped files back in. This is a guess at how much of them it uses.
  std::optional<Bytes> files_in_use;
  // At the kill, so much of the limit was cache that the kernel could not free. The need may well fit.
  std::optional<Bytes> stuck_cache;
  Bytes with_tmpfs_files;  // What a polled job may have held, with the files that no process mapped.
  double growth = 0;  // At the end: how much more it would take in as long again, as a share of its limit.
  Bytes for_steps;    // The least request under which the steps that get only a part of it fit.
};

// What the advice must know, beyond the figures of the report.
struct Clues : Pressure {
  Runtime runtime;  // The one that needs the largest request, the most that it held, and all else.
  Bytes runtime_size;
  Bytes beside_runtime;
  bool heap_may_be_full = false;
  std::string_view unseen_work;      // Why the request may have to cover more than this run has shown.
  bool soft_limit_is_fixed = false;  // It does not rise with the request.
  std::string_view option;           // As in Allocation. Without one, the advice gives plain sizes.
  int units = 1;
};

// "--mem-per-cpu=256M", for a request of 1 GiB and four CPUs.
std::string as_option(Bytes request, std::string_view option, int units = 1);

constexpr double growth_after_kill = 1.5;

// Four steps to each doubling: 64, 80, 96, 112, 128, 160 MiB and so on.
constexpr Bytes round_up(Bytes size) { return round_up_in_steps(size, 4, mebibytes(8)); }

// A round request that holds this need, with room for the mapped files and the cache that keep a job fast.
Bytes request_for_need(Bytes need, Bytes mapped = {});

// A need may be this much above its figure, and still fit the advice.
Bytes least_spare(Bytes need);

// For a job that asked too little, the limit that ended it.
std::optional<Bytes> limit_reached(const Report& report);

// What the figure of the need is, given what it would be for a job that succeeded.
NeedIs classify_need(const Report& report, NeedIs at_best);

std::optional<Advice> advise(const Report& report, const Clues& clues = {});

}  // namespace cgleash
