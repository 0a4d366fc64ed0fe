// The line for one budget, in a file that its runs map. Each run has a slot, and a lock on one byte for it.
// The kernel drops that lock however the run ends, and then any other run frees the slot. No run ever waits
// for a lock here, so one that is stopped blocks nobody.
#pragma once

#include <sys/mman.h>

#include "fit/ledger_file.hpp"
#include "fit/room.hpp"
#include "fit/streams.hpp"

namespace cgleash::fit {

class Ledger : public LedgerFile {
 public:
  static constexpr std::size_t most_runs = 4096;  // Any more wait for a slot.
  struct Slot : Claim {
    Futex bell;
    Verdict verdict;  // These are of the last attempt, from its supervisor for its front.
    Bytes held, advised;
  };
  struct Page {
    std::atomic<std::size_t> tickets, slots_used;
    Bytes whole;  // The budget. A default one is the most that was spare while no job ran.
    Seconds swept_at, ended_at;
    CgroupAddress pool;
    std::array<Slot, most_runs> slots;
  };
  Room& room;
  Page* page = nullptr;
  Slot* own = nullptr;

  explicit Ledger(Room& shared) : LedgerFile(shared.key), room(shared) {
    if (const int error = posix_fallocate(file.get(), 0, sizeof(Page))) fail(error);
    page = static_cast<Page*>(mmap(nullptr, sizeof(Page), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0));
    if (page == MAP_FAILED) fail(errno);
    budget(read());
  }

  // As it is now. A default one shrinks while other programs take memory.
  Bytes budget(const Claims& claims) {
    const Bytes measured = room.measure(claims);
    if (measured > page->whole && of_running(claims, &Claim::booked) == Bytes{}) page->whole = measured;
    return std::min(measured, page->whole);
  }

  // Frees the slots of dead runs, as far as they could hold up others.
  Claims read() {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    Claims claims(page->slots.data(), page->slots.data() + page->slots_used);
    std::erase_if(claims, [](const Claim& one) { return one.ticket == 0; });
    std::ranges::sort(claims, {}, &Claim::ticket);
    if (now() < page->swept_at + Seconds(0.1)) return claims;
    page->swept_at = now();
    bool is_first = true;
    std::erase_if(claims, [&](const Claim& one) {
      Slot& slot = page->slots[one.slot];
      const bool is_dead = (is_first || one.is_running) && &slot != own && lock_byte(one.slot);
      if (is_dead) slot.ticket = 0;
      if (is_dead) lock_byte(one.slot, F_UNLCK);
      is_first = is_first && (is_dead || !one.waits(page->swept_at));
      return is_dead;
    });
    return claims;
  }

  // Returns once the job has its room. `ask` fills in the claim, and is called again as the history grows.
  void wait(const std::function<void(Claim&)>& ask, const std::function<void(std::string)>& announce) {
    constexpr Seconds short_nap{0.25};  // Nobody wakes us for a run that was killed.
    Seconds asked_at = now();
    Claim wanted{.pipes = {pipe_of("self", 0), pipe_of("self", 1)}};
    Pipes before, after;  // They are followed once the shell has set them up.
    ask(own != nullptr ? *own : wanted);
    while (own == nullptr && !join(wanted)) std::this_thread::sleep_for(longest_nap);
    for (Seconds since = now(), slept_at{};;) {
      own->bell.store(0);
      const Seconds at = own->due = now();
      const Claims claims = read();
      const Bytes size = budget(claims);
      const Claim* next = next_to_start(claims, size, at);
      const bool is_next = next != nullptr && next->ticket == own->ticket;
      const auto is_ahead = [&](const Claim& one) { return one.ticket < own->ticket && one.waits(at); };
      const auto ahead = std::ranges::count_if(claims, is_ahead);
      if (asked_at < slept_at && (is_next || (ahead == 0 && asked_at < page->ended_at))) {
        asked_at = now();
        ask(*own);
        continue;
      }
      const bool must_start = is_awaited(*own, claims, 0, before) || is_awaited(*own, claims, 1, after);
      if ((is_next || must_start) && start(must_start ? unlimited : size)) return wake_first();
      wake(next);
      if (before.empty() && at - since >= short_nap) {
        std::tie(before, after) = std::pair(pipes_beyond(0), pipes_beyond(1));
        announce(fmt::format("waits for {}, as number {} in line. {} of {} are taken.", human(own->booked),
                             ahead + 1, human(of_running(claims, &Claim::booked)), human(size)));
        continue;
      }
      // Those far back only stand in for the first, if that is stopped or killed.
      const Seconds nap = before.empty() ? short_nap : std::min(short_nap * (ahead + 1), longest_nap);
      own->due = (slept_at = now()) + nap;
      own->bell.wait_while(0, nap);
    }
  }

  void give_back(bool keeps_place) {
    if (!keeps_place) own->ticket = 0;
    own->due = page->ended_at = now();
    own->is_running = false;
    wake_first();
  }

  void wake(const Claim* one) {
    if (one == nullptr || &page->slots[one->slot] == own) return;
    page->slots[one->slot].due = std::min(one->due, now());
    page->slots[one->slot].bell.change(0, 1);
  }

 private:
  static constexpr Seconds longest_nap{10};

  bool join(Claim wanted) {
    std::size_t& at = wanted.slot;
    while (at < most_runs && (page->slots[at].ticket != 0 || !lock_byte(at))) ++at;
    if (at == most_runs) return false;
    for (std::size_t used = 0; used <= at;) page->slots_used.compare_exchange_weak(used, at + 1);
    std::tie(wanted.due, wanted.ticket) = std::pair(now(), ++page->tickets);
    static_cast<Claim&>(*(own = &page->slots[at])) = wanted;
    return true;
  }

  // It books first and checks afterwards, so of two runs that start at once, at least one sees the other.
  bool start(Bytes size) {
    std::tie(own->need, own->started, own->is_running) = std::tuple(Bytes{}, now(), true);
    return own->is_running = of_running(read(), &Claim::booked) <= std::max(size, own->booked);
  }

  void wake_first() { wake(next_to_start(read(), unlimited, now())); }
};

}  // namespace cgleash::fit
