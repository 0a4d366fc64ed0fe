// One cgroup's memory controller. The files of the two versions differ behind this class.
#pragma once

#include <poll.h>

#include <map>

#include "cgleash/files.hpp"
#include "launcher/enclosure/hierarchy.hpp"
#include "launcher/model/observation.hpp"

namespace cgleash {

struct LimitFile {
  std::string name;
  std::string value;
  std::optional<Bytes> JobLimits::*limit = nullptr;  // The one that it holds, if any.
  bool required = true;                              // Otherwise the kernel may lack it.
  bool includes_hard = false;                        // It holds the sum of that limit and the hard one.
};

// Events at one cgroup itself.
struct LocalCounts {
  std::int64_t ooms = 0;
  std::int64_t kills = 0;
  std::int64_t throttles = 0;
};

class Cgroup {
 public:
  Cgroup(std::string name, Fd dir) : name_(std::move(name)), dir_(std::move(dir)) {}
  virtual ~Cgroup() = default;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] int dir() const { return dir_.get(); }

  // Each file stays open, so that reading it again is one system call.
  int descriptor(const std::string& file);
  std::optional<std::string> read(const std::string& file);
  std::optional<Bytes> read_size(const std::string& file);
  bool write(const std::string& file, std::string_view value);

  [[nodiscard]] std::optional<int> children() const;  // How many.
  // The relative paths of the cgroups below, children before their parents.
  [[nodiscard]] std::vector<std::string> below() const;
  [[nodiscard]] std::vector<int> processes() const;  // Of the whole subtree.
  virtual void kill_all(KillJob how);
  virtual std::optional<CpuTime> cpu_time() { return std::nullopt; }  // Of all that has ever run in it.
  Seconds user_cpu();  // Without that count, of the processes that are in it now.

  // Nothing for the root, and for a cgroup that has no controller.
  virtual std::optional<Bytes> limit() = 0;
  // A tighter limit of an ancestor, which may not be visible.
  virtual std::optional<Bytes> inherited_limit() { return std::nullopt; }
  virtual Bytes throttle() { return unlimited; }
  virtual bool kills_as_group() { return false; }
  virtual bool may_have_reached(Bytes /*limit*/) { return true; }
  // Whether LocalCounts::ooms also counts the ancestors'.
  [[nodiscard]] virtual bool hears_ancestors() const { return false; }
  // False when LocalCounts::ooms stays 0 whatever happens.
  virtual bool counts_ooms() { return true; }

  virtual std::optional<LocalCounts> local_counts() = 0;
  // The kills, `own` and `inner`. The kernel counts running out before the kill, so the kills are read first.
  virtual std::optional<OomCounts> job_counts() = 0;
  virtual std::optional<Sample> sample() = 0;
  // The need of a cgroup that has others below it, with extra care that the figure is not an old one.
  virtual Bytes need_now() { return sample().value_or(Sample{}).need; }
  // What a sample's need leaves out because it is in swap.
  virtual Bytes swapped() = 0;
  // Opens its files: by the job's end, an enclosing limit may have no room for that.
  virtual void prepare_to_sample() { sample(); }
  virtual std::vector<pollfd> alarms(std::optional<Bytes> soft) = 0;
  virtual pollfd kill_alarm() = 0;  // For this cgroup itself. local_counts() resets it.

  // What to write, the hard limit first.
  [[nodiscard]] virtual std::vector<LimitFile> files_for(const JobLimits& limits,
                                                         bool kill_as_group) const = 0;

 private:
  std::string name_;
  Fd dir_;
  std::map<std::string, Fd> files_;
};

// Null, with errno set, if it cannot be opened.
std::unique_ptr<Cgroup> open_cgroup(const Hierarchy& hierarchy, const std::string& name);
std::unique_ptr<Cgroup> make_cgroup_v1(std::string name, Fd dir, bool read_only);
std::unique_ptr<Cgroup> make_cgroup_v2(std::string name, Fd dir, const Hierarchy& hierarchy);

// Of a cgroup. This is cheaper than a list.
std::optional<int> count_folders(int dir, const std::string& path);

// A number of bytes, or "max".
std::optional<Bytes> parse_limit_file(std::string_view text);

// From the text of a memory.stat.
Sample parse_sample_v1(std::string_view stat);
Sample parse_sample_v2(std::string_view stat, Bytes plain_fault = page_size());

// Pages that a job gave back with MADV_FREE still count as anonymous, but lie on the file lists, from where
// the kernel drops them with no swap. `cached` is the files' own pages. The lists lag behind that count when
// files are dropped, so the difference can exceed all that is anonymous.
inline Bytes lazily_freed(Bytes anonymous, Bytes on_file_lists, Bytes cached) {
  return std::clamp(on_file_lists - std::max(cached, Bytes{}), Bytes{}, anonymous);
}

// What the kernel cannot drop. The lists add locked file pages, but lag behind the plain counts. A lazily
// freed page is on no list while it is being dropped, so beside such pages the anonymous count would
// overstate.
inline Bytes held_by_job(Bytes anonymous, Bytes shared, Bytes on_other_lists, Bytes freed) {
  return std::max(freed > Bytes{} ? shared : anonymous + shared, on_other_lists);
}

inline std::optional<Bytes> if_limited(std::optional<Bytes> size) {
  return size < unlimited ? size : std::nullopt;
}

}  // namespace cgleash
