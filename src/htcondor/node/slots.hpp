// The job of each slot, from its wrapper's first message to its end, and the ads that tell the startd of it.
#pragma once

#include <poll.h>

#include <map>

#include "htcondor/node/counters.hpp"
#include "htcondor/node/files.hpp"

namespace cgleash::htcondor {

class Slots {
 public:
  Slots(int startd, std::string folder);

  // One that is not of a slot's wrapper is closed.
  void take(Fd connection);

  // Each reports only its closing. Figures wait in it for the next tick, so a job cannot keep the node busy.
  [[nodiscard]] std::vector<pollfd> connections() const;
  void closed(int connection);

  // Once a second. Returns the ads, as a cron job prints them.
  std::string tick();

  // The same for the last time. Figures that nobody refreshes would soon be wrong, so it takes them back.
  std::string last_tick();

 private:
  struct Job : Remembered {
    Fd connection;
    std::optional<SlotPlace> place;
    std::optional<Traces> traces;      // From when its connection closed too early.
    std::optional<Seconds> closed_at;  // Since 1970.
    bool is_remembered = false;
    bool is_in_ad = false;  // The slot's ad has attributes of this job.
    Figures shown;
    Seconds shown_at{};
    int holds_sent = 0;
  };

  static void read_messages(Job& job);
  void hang_up(Job& job);
  void settle(Job& job);
  void show_figures();

  int startd_;
  Memory memory_;
  Counters counters_;
  std::map<std::string, Job> jobs_;
  std::string ads_;
  Seconds figures_shown_at_{};
};

}  // namespace cgleash::htcondor
