// How long to wait before looking at the job again.
#pragma once

#include <optional>

#include "cgleash/units.hpp"

namespace cgleash {

class Pace {
 public:
  struct LastLook {
    Seconds at{};
    Seconds own_cpu{};  // All that the launcher has used.
    Bytes need;
    bool busy = false;  // The job may be hiding peaks, or it keeps waking us.
    bool kernel_keeps_peak = false;
    std::size_t processes_polled = 0;
    std::optional<Bytes> guard;      // A limit that only these looks can enforce.
    Seconds wanted_wait = for_ever;  // By what is not memory.
  };

  explicit Pace(bool by_kernel) : by_kernel_(by_kernel) {}

  [[nodiscard]] Seconds first() const { return Seconds(by_kernel_ ? 0.02 : 0.005); }
  Seconds next(const LastLook& look);

 private:
  Seconds affordable_wait(Seconds cost, Seconds span, Seconds longest);

  bool by_kernel_;
  Seconds interval_ = first();
  Seconds spent_{};  // Processor time beyond our share.
  Seconds cost_{};   // Of the look before.
  LastLook before_;
  Bytes highest_;
  std::optional<Seconds> over_at_;
};

}  // namespace cgleash
