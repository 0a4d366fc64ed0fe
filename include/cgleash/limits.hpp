// The limits on a job, and those around it.
#pragma once

#include <array>
#include <vector>

#include "cgleash/fields.hpp"
#include "cgleash/units.hpp"

namespace cgleash {

enum class Enforcement { cgroup_v2, cgroup_v1, poll, none };

constexpr std::array<std::string_view, 4> enforcement_names{"cgroup-v2", "cgroup-v1", "poll", "none"};
constexpr std::string_view name(Enforcement how) { return enforcement_names[static_cast<std::size_t>(how)]; }
constexpr bool by_kernel(Enforcement how) {
  return how == Enforcement::cgroup_v2 || how == Enforcement::cgroup_v1;
}

// The kernel charges up to 64 pages at a time, so a cgroup this close to its limit has reached it.
inline Bytes charge_batch() { return std::max(page_size() * 64, mebibytes(1)); }

// The kernel holds a job back harder the further it is past memory.high, so that needs room to take hold.
inline Bytes brake_below(Bytes hard) { return hard - std::min(std::max(hard / 32, mebibytes(8)), hard / 4); }

// The limits that cgleash sets. One that is absent is left as the kernel made it.
struct JobLimits {
  std::optional<Bytes> hard;
  std::optional<Bytes> soft;
  std::optional<Bytes> swap;
  std::optional<Bytes> protect;
  std::optional<Bytes> borrow;  // How far the hard limit may be raised.
  std::optional<Bytes> brake;   // The kernel holds the job back here, or at a lower soft limit, and wakes us.
};

// Whether the cgroup `name` is `ancestor` or lies below it.
inline bool is_within(std::string_view name, std::string_view ancestor) {
  // A cgroup outside our namespace is spelled with "..".
  if (ancestor == "/") return name != "/.." && !name.starts_with("/../");
  return name == ancestor || (name.starts_with(ancestor) && name[ancestor.size()] == '/');
}

struct OuterLimit {
  std::optional<std::string> cgroup;  // Unknown when a container hides it.
  std::optional<Bytes> bytes;
  CGLEASH_FIELDS(cgroup, bytes)

  // Whether another cgleash has set it, or the job of one.
  [[nodiscard]] bool is_of_a_run() const { return cgroup && cgroup->find("/cgleash-") != std::string::npos; }
};

// A cgroup above the job.
struct Ancestor {
  std::size_t level = 0;  // 0 is the nearest.
  OuterLimit limit;
  bool kills_launcher = false;       // It holds the launcher, and has memory.oom.group set.
  Bytes throttle = unlimited;        // Its memory.high.
  Bytes need;                        // Of all its processes. It is read only where a decision uses it.
  bool was_full = true;              // False if it is known never to have reached its limit.
  bool is_launchers = false;         // The launcher is in this very cgroup, and so is a polled job.
  bool holds_other_cgroups = false;  // Beside the job's and the launcher's. It is read only for a loan.
  bool is_hidden = false;            // It lies above the top, and only its limit is known.

  // Past memory.high, its jobs would crawl.
  [[nodiscard]] Bytes bound() const { return std::min(limit.bytes.value_or(unlimited), throttle); }
};

struct Ancestors {
  // The nearest first. A tighter limit that is hidden above the top comes last, with the top's level.
  std::vector<Ancestor> all;
  bool hidden = true;  // There may be limits above these.

  // The one with the lowest limit, or null.
  [[nodiscard]] const Ancestor* tightest() const {
    const auto limit = [](const Ancestor& one) { return one.limit.bytes.value_or(unlimited); };
    const auto found = std::ranges::min_element(all, {}, limit);
    return found != all.end() && found->limit.bytes ? &*found : nullptr;
  }

  // The limit that has run out when the count at this level rises.
  [[nodiscard]] std::optional<OuterLimit> limit_at(std::size_t level) const {
    const auto found = std::ranges::find(all.rbegin(), all.rend(), level, &Ancestor::level);
    return found != all.rend() ? std::optional(found->limit) : std::nullopt;
  }
};

}  // namespace cgleash
