// A number in shared memory, on which one process can wait until another changes it.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <ctime>

namespace cgleash {

struct Futex : std::atomic<int> {
  // Does nothing if it is not `from`.
  void change(int from, int to) {
    if (compare_exchange_strong(from, to)) syscall(SYS_futex, this, FUTEX_WAKE, INT_MAX);
  }

  // It may return early.
  void wait_while(int value, const timespec* longest = nullptr) {
    if (load() == value) syscall(SYS_futex, this, FUTEX_WAIT, value, longest);
  }
};

}  // namespace cgleash
