// A polled job under a limit that kills as a group. That kill takes the launcher along, so the `running`
// report has to say beforehand how close the job is.
#pragma once

#include "launcher/judge/hard_limit.hpp"

namespace cgleash {

class GroupKill {
 public:
  explicit GroupKill(Evidence& evidence) : evidence_(evidence) {}

  void find(const Ancestors& ancestors) {
    const Ancestor* deadly = tightest_that_kills_launcher(ancestors);
    if (deadly == nullptr) return;
    evidence_.set_outer(deadly->limit);
    room_ = deadly->limit.bytes.value_or(unlimited) - deadly->need;
  }

  // What that limit left for the job when it started.
  [[nodiscard]] std::optional<Bytes> room() const { return room_; }

  // Whether the report is out of date. It is rewritten at each tenth of the room, from a half on.
  bool draws_nearer(Bytes need, Seconds at) {
    if (!room_) return false;
    const Bytes tenth = *room_ / 10;
    // The kill can free the job's memory a moment before it reaches us, so a fall counts once it has lasted.
    constexpr Seconds lasting{2};
    if (need >= tenth * 4) high_at_ = at;
    const bool backed_off = evidence_.near_group_kill && at - high_at_ >= lasting;
    if (!backed_off && (need < tenth * 5 || need < reported_ + tenth)) return false;
    evidence_.near_group_kill = !backed_off;
    reported_ = backed_off ? Bytes{} : need;
    return true;
  }

 private:
  Evidence& evidence_;
  std::optional<Bytes> room_;
  Bytes reported_;
  Seconds high_at_{};
};

}  // namespace cgleash
