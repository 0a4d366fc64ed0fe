// How long to wait before looking at the job again.
#pragma once

#include <optional>

#include "base/units.hpp"

namespace cgleash {

class Pace {
 public:
  struct LastLook {
    Seconds at{};
    Seconds cost{};  // In processor time.
    Bytes need;
    bool busy = false;           // The job may be hiding peaks, or it keeps waking us.
    std::optional<Bytes> guard;  // A limit that only these looks can enforce.
  };

  // A cgroup wakes us at a kill and keeps its own peak, so it can be left alone for longer.
  explicit Pace(bool by_kernel) : by_kernel_(by_kernel) {}

  [[nodiscard]] Seconds first() const { return Seconds(by_kernel_ ? 0.02 : 0.005); }
  Seconds next(const LastLook& look);

 private:
  bool by_kernel_;
  Seconds interval_ = first();
  LastLook before_;
  Bytes highest_;
};

}  // namespace cgleash
