// Telling the shared memory that a job made from what it found there.
#pragma once

#include <set>

#include "base/units.hpp"

namespace cgleash {

class OlderSharedMemory {
 public:
  // A process's share of the tmpfs files and System V segments that are older than this object.
  Bytes mapped_by(int pid);

 private:
  bool is_older(int pid, std::string_view mapping);

  static Seconds file_time_now();
  Seconds since_ = file_time_now();
  std::set<std::pair<std::int64_t, std::int64_t>> devices_;  // Of the tmpfs mounts.
};

}  // namespace cgleash
