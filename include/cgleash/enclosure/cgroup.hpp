// One cgroup's memory controller. The two versions differ here and nowhere else.
#pragma once

#include <poll.h>

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cgleash/enclosure/hierarchy.hpp"
#include "cgleash/enclosure/readings.hpp"
#include "cgleash/sys/fd.hpp"

namespace cgleash {

// The limits of a job's cgroup. One that is absent is left as the kernel made it.
struct Bounds {
  std::optional<Bytes> hard;
  std::optional<Bytes> soft;
  std::optional<Bytes> swap;
  std::optional<Bytes> protect;
};

struct Knob {
  std::string file;
  std::string value;
  bool required = true;  // Otherwise the kernel may lack the file.
};

// Events at this cgroup itself.
struct LocalCounts {
  std::int64_t ooms = 0;
  std::int64_t kills = 0;
  std::int64_t throttles = 0;
};

// Events at this cgroup and below.
struct SubtreeCounts {
  std::int64_t kills = 0;
  std::int64_t ooms_below = 0;
};

class Cgroup {
 public:
  Cgroup(std::string name, Fd dir) : name_(std::move(name)), dir_(std::move(dir)) {}
  virtual ~Cgroup() = default;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] int dir() const { return dir_.get(); }

  // Each file stays open, so that reading it again is one system call.
  std::optional<std::string> read(const std::string& file);
  bool write(const std::string& file, std::string_view value);
  std::optional<Bytes> read_size(const std::string& file);

  // Calls `visit` with the relative path of each cgroup below, children before their parents.
  void for_each_below(const std::function<void(const std::string&)>& visit) const;
  [[nodiscard]] std::vector<int> processes() const;  // Of the whole subtree.
  virtual void kill_all();
  virtual Seconds user_cpu();

  // Nothing for the root, and for a cgroup that has no controller.
  virtual std::optional<Bytes> limit() = 0;
  // A tighter limit of an ancestor that may not be visible.
  virtual std::optional<Bytes> inherited_limit() { return std::nullopt; }
  virtual Bytes throttle() { return unlimited; }
  virtual bool kills_as_group() { return false; }
  // Whether LocalCounts::ooms also counts the ancestors'.
  [[nodiscard]] virtual bool hears_ancestors() const { return false; }
  // False when ooms stays 0 whatever happens.
  virtual bool counts_ooms() { return true; }

  virtual std::optional<LocalCounts> local_counts() = 0;
  virtual std::optional<SubtreeCounts> subtree_counts(const LocalCounts& local) = 0;
  virtual std::optional<Sample> sample() = 0;

  // What to write, in this order, and what then is in force.
  [[nodiscard]] virtual std::vector<Knob> knobs(const Bounds& bounds, bool kill_as_group) const = 0;
  virtual Bounds read_back(const Bounds& wanted) = 0;

  // Descriptors that wake us at an event, or at the soft limit. Reading the counts resets them.
  virtual std::vector<pollfd> alarms(std::optional<Bytes> soft) = 0;

  // Has the kernel's OOM killer end the job, where that can be done.
  virtual void starve() {}

 protected:
  int descriptor(const std::string& file);

 private:
  std::string name_;
  Fd dir_;
  std::map<std::string, Fd> files_;
};

// Null, with errno set, if it cannot be opened.
std::unique_ptr<Cgroup> open_cgroup(const Hierarchy& hierarchy, const std::string& name);

std::unique_ptr<Cgroup> make_cgroup_v1(std::string name, Fd dir, bool read_only);
std::unique_ptr<Cgroup> make_cgroup_v2(std::string name, Fd dir, bool local_events);

// The numbers in a cgroup.procs. A process of another PID namespace shows as 0, and is left out.
std::vector<int> parse_pids(std::string_view text);

// From the text of a memory.stat.
Sample parse_sample_v1(std::string_view stat);
Sample parse_sample_v2(std::string_view stat);

// A counter of memory.stat or memory.events, 0 if this kernel lacks it.
std::int64_t counter(std::string_view text, std::string_view key);
Bytes counted_pages(std::string_view text, std::string_view key, Bytes page = page_size());

// Pages that a job gave back with MADV_FREE still count as anonymous, but lie on the file lists, from where
// the kernel drops them with no swap. `cached` is the files' own pages. The lists lag behind that count when
// files are dropped, so the difference can exceed all that is anonymous.
inline Bytes lazily_freed(Bytes anonymous, Bytes on_file_lists, Bytes cached) {
  return std::clamp(on_file_lists - std::max(cached, Bytes{}), Bytes{}, anonymous);
}

// What one page fault can bring in: as many pages as a page table has entries.
inline Bytes huge_page_size() { return page_size() * (page_size().count / 8); }

}  // namespace cgleash
