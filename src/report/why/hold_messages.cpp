// The wordings are those of HTCondor 23.0 to 25.14: VanillaProc::outOfMemoryEvent(), OsProc::StartJob()
// and DockerProc::JobReaper() in the starter, and the configuration template POLICY:HOLD_IF_MEMORY_EXCEEDED.
#include "report/why/hold_messages.hpp"

#include <algorithm>
#include <array>
#include <iterator>

#include "cgleash/text.hpp"

namespace cgleash::report {
namespace {

using Wording = HoldMessage::Wording;

// In lower case and without blanks, as the text is searched: a terminal wraps even in the middle of a word.
constexpr std::array<std::pair<std::string_view, Wording>, 12> openings{{
    {"dockerjobhasgoneovermemorylimit", Wording::docker},
    {"jobhasgoneovercgroupmemorylimit", Wording::cgroup},
    {"jobhasgoneovermemorylimit", Wording::cgroup},
    {"jobhasencounteredanout-of-memoryevent", Wording::no_figures},
    {"workernodeisoutofmemory", Wording::worker_node},
    {"jobwasoomkilledbycgroupmemorylimitbefore", Wording::before_start},
    {"(errno=12:'cannotallocatememory')", Wording::cannot_allocate},
    {"memoryusageexceededrequest_memory", Wording::startd_policy},
    // Ours. A pasted hold may be nothing but its text, so these openings are as fixed as a verdict's name.
    {"cgleash:killed", Wording::ours},
    {"cgleash:stopped", Wording::ours},
    {"cgleash:ended", Wording::ours},
    {"cgleash:notstartedagain", Wording::ours},
}};

bool take(std::string_view& text, std::string_view words) {
  if (!text.starts_with(words)) return false;
  text.remove_prefix(words.size());
  return true;
}

// A number without its unit may have been cut short with the line, so it does not count.
std::optional<Megabytes> take_megabytes(std::string_view& text) {
  const auto digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  if (!take(text, "megabytes") && !take(text, "mb") && !take(text, "m")) return std::nullopt;
  take(text, ".");
  const auto number = to_integer(digits);
  return number && *number <= most_megabytes ? number : std::nullopt;
}

void take_details(std::string_view& text, HoldMessage& message) {
  if (take(text, "of")) message.limit = take_megabytes(text);
  // No job ran in a slot of 0, so that is not its size.
  if (message.limit == 0) message.limit.reset();
  message.usage_is_peak = take(text, "peakusage:");
  if (message.usage_is_peak || take(text, "lastmeasuredusage:")) message.usage = take_megabytes(text);
  take(text, "considerresubmittingwithahigherrequest_memory");
  take(text, ".");
  message.checkpointing = take(text, "thisoccurredwhilethejobwascheckpointing");
}

// The shadow puts "Error from SLOT: " before what the starter says.
std::string slot_before(std::string_view text) {
  constexpr std::string_view lead = "errorfrom";
  if (!text.ends_with(':')) return "";
  text = text.substr(text.size() - std::min<std::size_t>(text.size(), 320));
  text.remove_suffix(1);
  const auto at = lowercase(text).rfind(lead);
  if (at == std::string_view::npos) return "";
  auto slot = text.substr(at + lead.size());
  take(slot, "starteron");  // In a job's log.
  return slot.find(':') == std::string_view::npos ? std::string(slot) : "";
}

}  // namespace

std::vector<HoldMessage> find_hold_messages(std::string_view text) {
  std::string squeezed;
  std::copy_if(text.begin(), text.end(), std::back_inserter(squeezed),
               [](char c) { return c != ' ' && c != '\t' && c != '\n'; });
  const std::string lower = lowercase(squeezed);

  std::vector<HoldMessage> messages;
  for (std::string_view rest = lower; !rest.empty();) {
    const auto before = std::string_view(squeezed).substr(0, lower.size() - rest.size());
    const auto* const opening = std::find_if(openings.begin(), openings.end(), [&](const auto& one) {
      return rest.front() == one.first.front() && rest.starts_with(one.first);
    });
    if (opening == openings.end()) {
      rest.remove_prefix(1);
      continue;
    }
    rest.remove_prefix(opening->first.size());
    take_details(rest,
                 messages.emplace_back(HoldMessage{.wording = opening->second, .slot = slot_before(before)}));
  }
  return messages;
}

}  // namespace cgleash::report
