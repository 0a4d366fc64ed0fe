// The wordings are those of HTCondor 23.0 to 25.14: VanillaProc::outOfMemoryEvent(), OsProc::StartJob()
// and DockerProc::JobReaper() in the starter, and the configuration template POLICY:HOLD_IF_MEMORY_EXCEEDED.
#include "report/why/holds.hpp"

#include <array>

#include "cgleash/text.hpp"
#include "report/why/passage.hpp"

namespace cgleash::report {
namespace {

using Wording = HoldMessage::Wording;

constexpr std::array<std::pair<std::string_view, Wording>, 12> hold_openings{{
    {"Docker job has gone over memory limit", Wording::docker},
    {"Job has gone over cgroup memory limit", Wording::cgroup},
    {"Job has gone over memory limit", Wording::cgroup},
    {"Job has encountered an out-of-memory event", Wording::no_figures},
    {"Worker node is out of memory", Wording::worker_node},
    {"Job was OOM killed by cgroup memory limit before", Wording::before_start},
    {"(errno=12: 'Cannot allocate memory')", Wording::cannot_allocate},
    {"memory usage exceeded request_memory", Wording::startd_policy},
    // Ours. A pasted hold may be nothing but its text, so these openings are as fixed as a verdict's name.
    {"cgleash: Killed", Wording::ours},
    {"cgleash: Stopped", Wording::ours},
    {"cgleash: Ended", Wording::ours},
    {"cgleash: Not started again", Wording::ours},
}};

// A number without its unit may have been cut short with the line, so it does not count.
std::optional<Megabytes> megabytes_in(const Passage& text, std::string_view pattern) {
  const auto match = text.at_start(pattern);
  std::string digits = match ? match->values.back() : "";
  std::erase(digits, ' ');
  const auto number = to_integer(digits);
  return number && *number >= 0 && *number <= most_megabytes ? number : std::nullopt;
}

void read_details(const Passage& rest, HoldMessage& message) {
  message.limit = megabytes_in(rest, "of {*} m");
  // No job ran in a slot of 0, so that is not its size.
  if (message.limit == 0) message.limit.reset();
  message.usage = megabytes_in(rest, "of {*} megabytes. Peak usage: {*} m");
  message.usage_is_peak = message.usage.has_value();
  if (!message.usage) message.usage = megabytes_in(rest, "of {*} megabytes. Last measured usage: {*} m");
  message.checkpointing = rest.has({"This occurred while the job was checkpointing"});
}

// A hold by the node comes without the wrapper's attributes, so its text is all that tells the limit.
std::optional<Megabytes> our_limit_in(const Passage& rest) {
  auto limit = rest.size("only that it is more than {*}iB");
  if (!limit) limit = rest.size("at its memory limit of {*}iB");
  return limit > Bytes{} ? std::optional(whole_mebibytes(*limit)) : std::nullopt;
}

// The shadow puts the slot before what the starter says.
std::string slot_before(const Passage& text) {
  const auto leads = text.all({"Error from starter on {*}:", "Error from {*}:"});
  if (leads.empty() || !leads.back().after.squeezed().empty()) return "";
  std::string slot = leads.back().values[0];
  std::erase(slot, ' ');
  return slot;
}

}  // namespace

std::vector<HoldMessage> find_hold_messages(std::string_view text) {
  Patterns patterns;
  for (const auto& opening : hold_openings) patterns.push_back(opening.first);
  const Paste paste(text);
  std::vector<HoldMessage> messages;
  for (const Match& match : paste.whole().all(patterns)) {
    messages.push_back(
        {.wording = hold_openings.at(match.pattern).second, .slot = slot_before(match.before)});
    read_details(match.after, messages.back());
    if (messages.back().wording == Wording::ours) messages.back().limit = our_limit_in(match.after);
  }
  return messages;
}

}  // namespace cgleash::report
