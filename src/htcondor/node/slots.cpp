#include "htcondor/node/slots.hpp"

#include <sys/utsname.h>

#include "htcondor/chirp.hpp"
#include "launcher/system/machine.hpp"

namespace cgleash::htcondor {
namespace {

Seconds since_1970() { return std::chrono::system_clock::now().time_since_epoch(); }

// The startd keeps an attribute until another value replaces it, so each ad has them all. SlotName is
// compared as a prefix, which costs the startd far less than a constraint. It sends no update for the ad's
// sake.
std::string slot_ad(const std::string& slot, const Figures& figures, const std::optional<NodeHold>& hold = {},
                    time_t at = 0) {
  const auto or_none = [&hold](const std::string& value) { return hold ? value : "undefined"; };
  const NodeHold asked = hold.value_or(NodeHold{});
  return fmt::format(
      "SlotName = \"{0}@\"\n{1}CgleashHoldAt = {2}\nCgleashHoldReason = {3}\nCgleashHoldSubCode = {4}\n- {0} "
      "update:false\n",
      slot, figure_attributes(figures), or_none(std::to_string(at)), or_none(chirp_string(asked.reason)),
      or_none(std::to_string(asked.subcode)));
}

}  // namespace

Slots::Slots(int startd, std::string folder) : startd_(startd), memory_(std::move(folder)) {
  for (Remembered& earlier : memory_.recall()) {
    Job& job = jobs_[earlier.wrapper.slot];
    static_cast<Remembered&>(job) = std::move(earlier);
    job.is_remembered = job.is_in_ad = true;
  }
}

void Slots::take(Fd connection) {
  const auto caller = identify(connection.get(), startd_);
  if (!caller) return;
  const auto [entry, is_new] = jobs_.try_emplace(caller->wrapper.slot);
  Job& job = entry->second;
  if (job.connection) read_messages(job);
  if (is_new || job.wrapper != caller->wrapper) {
    if (!is_new && job.wrapper.lives()) return;
    if (!is_new) settle(job);
    job = {{caller->wrapper, since_1970()}};
  }
  job.connection = std::move(connection);
  job.traces.reset();
  job.closed_at.reset();
  if (!job.place) job.place = counters_.follow(caller->pid);
}

std::vector<pollfd> Slots::connections() const {
  std::vector<pollfd> all;
  for (const auto& [slot, job] : jobs_) {
    if (job.connection) all.push_back({job.connection.get(), POLLRDHUP, 0});
  }
  return all;
}

void Slots::read_messages(Job& job) {
  constexpr int most_at_once = 1000;  // More than a socket holds.
  std::array<char, largest_node_message> text;
  std::size_t size = 0;
  for (int count = 0; count < most_at_once; ++count) {
    const auto got = recv(job.connection.get(), text.data(), text.size(), MSG_DONTWAIT);
    if (got <= 0) break;
    size = static_cast<std::size_t>(got);
  }
  if (size == 0) return;
  auto hold = std::move(job.message.hold);
  job.message = decode_node_message({text.data(), size});
  if (hold) job.message.hold = std::move(hold);  // The startd may have acted already.
}

void Slots::closed(int connection) {
  for (auto& [slot, job] : jobs_) {
    if (job.connection.get() == connection) hang_up(job);
  }
}

void Slots::hang_up(Job& job) {
  read_messages(job);
  if (!job.message.has_ended && job.place) job.traces = counters_.traces(*job.place, now());
  // A wrapper that asks for a hold waits for this.
  send(job.connection.get(), "y", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
  job.connection = Fd();
  job.closed_at = since_1970();
}

// For a job whose wrapper is gone.
void Slots::settle(Job& job) {
  if (job.connection) hang_up(job);
  if (!job.message.has_ended) {
    Report record = explain_death(job.message, job.traces.value_or(Traces{}));
    if (utsname names{}; uname(&names) == 0) record.job.host = names.nodename;
    record.job.started = utc_text(job.started);
    record.job.updated = utc_now();
    if (job.closed_at) record.job.wall = std::max(*job.closed_at - job.started, Seconds{});
    keep_record(job.message, record);
  }
  if (job.is_remembered) memory_.forget(job.wrapper.slot);
  if (job.is_in_ad) ads_ += slot_ad(job.wrapper.slot, {});
}

// For each ad the startd merges all that it has into all of its slots. So the node sends few, one at a time.
void Slots::show_figures() {
  constexpr Seconds between_any{2};
  constexpr Seconds between_one_jobs{10};
  const Seconds at = now();
  if (at < figures_shown_at_ + between_any) return;
  Job* oldest = nullptr;
  for (auto& [slot, job] : jobs_) {
    const bool has_news =
        job.message.figures.need && job.message.figures != job.shown && !job.message.has_ended;
    const bool is_due = job.shown_at == Seconds{} || at >= job.shown_at + between_one_jobs;
    if (has_news && is_due && (oldest == nullptr || job.shown_at < oldest->shown_at)) oldest = &job;
  }
  if (oldest == nullptr) return;
  oldest->shown = oldest->message.figures;
  oldest->shown_at = figures_shown_at_ = at;
  if (!oldest->wrapper.lives()) return;
  oldest->is_in_ad = true;
  ads_ += slot_ad(oldest->wrapper.slot, oldest->shown);
}

std::string Slots::tick() {
  // The startd holds only a job that started before the ad's time. That time is taken while the wrapper is
  // known to live, so it cannot hit the slot's next job. A job that has only just started needs a later one.
  constexpr int times_to_send_a_hold = 3;
  const time_t before_the_looks = time(nullptr);
  if (!jobs_.empty()) counters_.read_shared(now());
  for (auto entry = jobs_.begin(); entry != jobs_.end();) {
    Job& job = entry->second;
    if (job.connection) read_messages(job);
    const bool is_ending = !job.connection || job.message.hold;
    if (is_ending && !job.wrapper.lives()) {
      settle(job);
      entry = jobs_.erase(entry);
      continue;
    }
    if (job.message.hold && job.holds_sent < times_to_send_a_hold) {
      ++job.holds_sent;
      job.is_in_ad = true;
      ads_ += slot_ad(entry->first, job.message.figures, job.message.hold, before_the_looks);
    }
    if (!job.is_remembered && job.message.id && !job.message.has_ended) {
      memory_.remember(job);
      job.is_remembered = true;
    }
    ++entry;
  }
  show_figures();
  return std::exchange(ads_, "");
}

std::string Slots::last_tick() {
  std::string ads = tick();
  for (const auto& [slot, job] : jobs_) {
    if (job.is_in_ad && !job.message.hold) ads += slot_ad(slot, {});
  }
  return ads;
}

}  // namespace cgleash::htcondor
