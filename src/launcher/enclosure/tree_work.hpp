// What a process tree has used, from /proc, for all that no cgroup counts. Every figure is a lower bound.
#pragma once

#include "launcher/enclosure/process_tree.hpp"
#include "launcher/model/work.hpp"

namespace cgleash {

class TreeWork {
 public:
  struct Reader {
    std::function<std::optional<ProcessStat>(int)> stat = read_stat;
    std::function<std::optional<Io>(int)> io;  // Empty if that is not wanted.
    std::function<bool(int)> exists = [](int pid) { return process_cpu_time(pid).has_value(); };
  };

  explicit TreeWork(Reader reader) : read_(std::move(reader)) {}
  Work measure(const Members& members);

 private:
  struct Known {
    ProcessStat stat;
    Io io;
    int readings = 0;
    Ticks of_gone_children;  // What they had used when they were last seen.
    Ticks forgotten;         // The part of that which the kernel has not added to this process's figures.
  };

  void account_for_the_gone(const Members& members);

  Reader read_;
  std::map<int, Known> known_;
  Ticks forgotten_;
  int most_tasks_ = 0;
};

// For a plan that does, or does not, put reads and writes in the timeline.
inline TreeWork make_tree_work(bool with_io) { return TreeWork({.io = with_io ? read_io : nullptr}); }

}  // namespace cgleash
