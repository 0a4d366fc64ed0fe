#include "htcondor/node_message.hpp"

#include "htcondor/ad.hpp"
#include "htcondor/chirp.hpp"
#include "launcher/system/hierarchy.hpp"

namespace cgleash::htcondor {
namespace {

std::string line(std::string_view name, const auto& value) {
  return value ? fmt::format("{} = {}\n", name, *value) : fmt::format("{} = undefined\n", name);
}

std::string size_line(std::string_view name, std::optional<Bytes> size) {
  return line(name, size ? std::optional(size->count) : std::nullopt);
}

std::string text_line(std::string_view name, const std::optional<std::string>& text) {
  constexpr std::size_t longest = 512;
  return line(name, text ? std::optional(chirp_string(text->substr(0, longest))) : std::nullopt);
}

std::optional<Bytes> size_in(const Ad& ad, std::string_view name) {
  const auto count = to_integer(ad.expression(name).value_or("")).value_or(-1);
  return count >= 0 && count < unlimited.count ? std::optional(Bytes{count}) : std::nullopt;
}

// A path of so many names, none of which is hidden or leads upwards.
std::optional<std::string> path_in(const Ad& ad, std::string_view name, std::size_t depth) {
  auto path = ad.string(name);
  if (!path || printable(*path) != *path) return std::nullopt;
  const auto names = split(*path, "/");
  const bool is_plain =
      std::ranges::none_of(names, [](std::string_view one) { return one.starts_with('.'); });
  return is_plain && names.size() == depth && path->ends_with(".json") ? path : std::nullopt;
}

}  // namespace

std::string figure_attributes(const Figures& figures) {
  return size_line("CgleashJobNeedBytes", figures.need) +
         size_line("CgleashJobHighestNeedBytes", figures.highest_need) +
         size_line("CgleashJobHardBytes", figures.hard) +
         size_line("CgleashJobBorrowedBytes", figures.borrowed) + line("CgleashJobStalled", figures.stalled);
}

std::string encode(const NodeMessage& message) {
  std::string text = text_line("Id", message.id) + text_line("Owner", message.owner) +
                     text_line("Report", message.report) + text_line("History", message.history) +
                     size_line("Requested", message.requested) + figure_attributes(message.figures) +
                     fmt::format("HasEnded = {}\n", message.has_ended);
  if (!message.hold) return text;
  return text +
         fmt::format("Hold = {}\nSubCode = {}\n", chirp_string(message.hold->reason), message.hold->subcode);
}

NodeMessage decode_node_message(std::string_view text) try {
  const Ad ad(text);
  NodeMessage message{
      .id = ad.string("Id"),
      .owner = ad.string("Owner"),
      .report = path_in(ad, "Report", 1),
      .history = path_in(ad, "History", 2),
      .requested = size_in(ad, "Requested"),
      .figures = {size_in(ad, "CgleashJobNeedBytes"), size_in(ad, "CgleashJobHighestNeedBytes"),
                  size_in(ad, "CgleashJobHardBytes"), size_in(ad, "CgleashJobBorrowedBytes"),
                  ad.boolean("CgleashJobStalled")},
      .has_ended = ad.boolean("HasEnded") == true};
  if (const auto reason = ad.string("Hold")) {
    message.hold = {*reason, ad.count("SubCode") == Hold::for_memory ? Hold::for_memory : 0};
  }
  return message;
} catch (const Failure&) {
  return {};
}

SocketAddress::SocketAddress(const std::string& path) {
  std::string name = path;
  if (name.size() >= sizeof address.sun_path) {
    folder = open_at(AT_FDCWD, parent_of(path), O_PATH | O_DIRECTORY);
    name = fmt::format("/proc/self/fd/{}/{}", folder.get(), leaf_of(path));
  }
  name.copy(static_cast<char*>(address.sun_path), sizeof address.sun_path - 1);
}

}  // namespace cgleash::htcondor
