// Telling the shared memory that a job made from what it found there.
#pragma once

#include <set>

#include "base/units.hpp"

namespace cgleash {

// A process's share of the pages that it has mapped.
struct SharedByAge {
  Bytes older;  // Tmpfs files and System V segments that were there before the job.
  Bytes newer;  // All else that may be shared memory. It can include files that are mapped over a network.
};

// The job is taken to start when this object is made.
class SharedMemoryReader {
 public:
  // Both figures are 0 for a process that is gone. Counting pages is dear, so where nothing older is mapped
  // and `must_be_exact` is false, `newer` is only an upper bound: the size of those mappings.
  SharedByAge operator()(int pid, bool must_be_exact);

 private:
  using Device = std::pair<std::int64_t, std::int64_t>;
  enum class Age { not_shared, older, newer };

  Age age_of(int root, std::string_view mapping);
  [[nodiscard]] bool is_older_file(int root, std::string_view path) const;
  [[nodiscard]] bool is_older_segment(std::int64_t id) const;
  SharedByAge add_up_sizes(int root, const std::string& maps);
  SharedByAge add_up_pages(int root, const std::string& smaps);

  static Seconds file_time_now();
  Seconds since_ = file_time_now();
  std::set<Device> tmpfs_devices_;
  // By inode. A file that has been deleted or renamed can no longer be asked for its age.
  std::set<std::pair<Device, std::int64_t>> older_files_;
};

}  // namespace cgleash
