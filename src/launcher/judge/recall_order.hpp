// Which borrowers have to go when a lender is short. Each launcher works this out for itself, from what it
// sees of the others, and ends only its own job.
#pragma once

#include "launcher/judge/lenders.hpp"

namespace cgleash {

// How long a job that was warned has, if memory does not run shorter.
constexpr Seconds time_to_repay{10};

class RecallOrder {
 public:
  // The lender that needs this job's memory now, or null if other borrowers will cover every shortage.
  const Lender* find_creditor(const std::vector<Lender>& lenders, const Borrower& own,
                              const std::vector<Borrower>& others, Seconds at);

  void forget() { awaited_ = 0; }

 private:
  std::size_t awaited_ = 0;  // A hash of the borrowers that we count on, and of their states.
  Seconds awaited_since_{};
};

}  // namespace cgleash
