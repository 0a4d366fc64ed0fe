// Telling the shared memory that a job made from what it found there.
#pragma once

#include <map>
#include <set>

#include "cgleash/files.hpp"
#include "cgleash/units.hpp"

namespace cgleash {

// A process's share of the pages that it has mapped.
struct SharedByAge {
  Bytes older;  // What was there before the job, or may have been.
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

  // One thread's view of its process.
  struct View {
    std::string folder;
    Fd root;  // It is held open, so that the files can still be found if the process exits meanwhile.
    std::optional<std::map<std::string, std::vector<std::string>>> descriptors;  // By their files' names.
  };

  Age age_of(View& view, std::string_view mapping);
  [[nodiscard]] std::optional<Age> age_of_file(View& view, const std::string& path, std::int64_t inode) const;
  [[nodiscard]] bool is_older_segment(std::int64_t id) const;
  SharedByAge add_up_sizes(View& view);
  SharedByAge add_up_pages(View& view);

  static Seconds file_time_now();
  Seconds since_ = file_time_now();
  std::set<Device> tmpfs_devices_;
  // By inode. A file that has been deleted and closed can no longer be asked for its age.
  std::map<std::pair<Device, std::int64_t>, Age> known_files_;
};

}  // namespace cgleash
