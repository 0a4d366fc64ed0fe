// What a job that may borrow sees of the memory around it, and of the others that borrow.
#pragma once

#include "cgleash/limits.hpp"

namespace cgleash {

// What a launcher tells the others about its job. The later states are further into a recall.
enum class LoanState { none, borrowing, warned, ending };

struct Borrower {
  std::string cgroup;
  LoanState state = LoanState::borrowing;
  Bytes limit;  // Its own hard limit.
  Bytes need;
};

struct Machine {
  Bytes memory;
  Bytes available;  // Free, or cache that the kernel can drop.
  int cores = 1;
};

}  // namespace cgleash
