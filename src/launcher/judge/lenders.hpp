// Whose memory a job borrows: the machine's, and that of each enclosing limit.
#pragma once

#include "launcher/model/evidence.hpp"

namespace cgleash {

struct Lender {
  std::optional<OuterLimit> limit;  // Nothing for the machine.
  Bytes spare;                      // Page cache counts as spare.
  std::optional<Bytes> reserve;     // Nothing if the limit is the job's alone.
  bool is_allocation = false;       // It is sure to stay so.
  Bytes use_ahead;  // What jobs will take of it while a recall takes hold, at their present pace.

  [[nodiscard]] Bytes shortage() const { return reserve ? std::max(*reserve - spare, Bytes{}) : Bytes{}; }

  // A launcher that sleeps too long, or a job that ignores its warning, can use up half of the reserve.
  [[nodiscard]] Bytes last_room() const { return spare - reserve.value_or(Bytes{}) / 2; }
  [[nodiscard]] bool is_running_short() const { return reserve && spare - use_ahead < *reserve; }
  [[nodiscard]] bool has_time_to_warn() const { return last_room() > Bytes{} && spare > use_ahead; }
};

// What borrowers must leave free of a machine or a limit of this size.
Bytes reserve_of(const Plan& plan, Bytes lender);

class Lenders {
 public:
  explicit Lenders(const Plan& plan) : plan_(plan) {}

  // The highest first. It is empty if the memory could not be read. `own_need` is the most that the job held
  // while the ancestors were read.
  std::vector<Lender> find(const Spare& seen, Bytes own_need, Seconds at = {});

 private:
  // How fast one lender's spare memory is being taken.
  class Drain {
   public:
    Bytes use_ahead(Bytes spare, Seconds at);

   private:
    struct Stretch {
      Seconds since{};
      Bytes taken;
    };
    Bytes spare_;
    Stretch earlier_;
    Stretch present_;
  };

  const Plan& plan_;
  // Where one other job has been, the next may come at any moment.
  std::array<bool, most_ancestors> had_other_jobs_{};
  std::array<Drain, most_ancestors> of_limits_{};
  Drain of_machine_;
};

// How much may be added to the hard limit, and where the job is held until that is done.
struct Offer {
  std::optional<Bytes> borrow;
  std::optional<Bytes> brake;
  std::optional<Warning> warning;
};
Offer offer_loan(const Plan& plan, Enforcement enforcement, const Ancestors& ancestors);

}  // namespace cgleash
