#include "inspect/why/hold_groups.hpp"

#include <map>
#include <tuple>

#include "inspect/why/diagnosis.hpp"

namespace cgleash::inspect {
namespace {

using Wording = HoldMessage::Wording;

auto likeness(const MemoryHold& hold) {
  const HoldMessage& message = hold.message;
  const bool free_text = message.wording == Wording::other_expression || message.wording == Wording::ours;
  return std::tuple(message.wording, message.limit, hold.request, usage_of(hold), advised_request(hold),
                    free_text ? std::string_view(hold.reason) : "");
}

}  // namespace

std::vector<HoldGroup> group_alike(const std::vector<MemoryHold>& holds) {
  std::map<decltype(likeness(holds.front())), std::size_t> places;
  std::vector<HoldGroup> groups;
  for (const MemoryHold& hold : holds) {
    const auto [place, is_new] = places.try_emplace(likeness(hold), groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(&hold);
  }
  return groups;
}

}  // namespace cgleash::inspect
