#include "htcondor/chirp.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "cgleash/text.hpp"
#include "htcondor/ad.hpp"
#include "launcher/system/machine.hpp"

namespace cgleash::htcondor {
namespace {

constexpr std::size_t longest_expression = 993;
constexpr std::size_t longest_log_line = 1000;
constexpr std::size_t longest_replies = 4096;

// Never ends within a character.
std::string shortened(std::string_view text, std::size_t size) {
  if (text.size() <= size) return std::string(text);
  size -= 3;
  while (size > 0 && continues_character(text[size])) --size;
  return std::string(text.substr(0, size)) + "...";
}

std::string word(std::string_view text) { return with_backslashes(text, " \\"); }

// One line for each attribute, but for those of the route that is left out.
std::string requests(std::string_view verb, const Attributes& attributes, Route left_out) {
  std::string lines;
  for (const auto& one : attributes) {
    if (one.route != left_out) lines += fmt::format("{} {} {}\n", verb, one.name, word(one.expression));
  }
  return lines;
}

std::string delayed_requests(const Attributes& attributes) {
  return requests("set_job_attr_delayed", attributes, Route::at_once);
}

std::string immediate_requests(const Attributes& attributes) {
  return requests("set_job_attr", attributes, Route::delayed);
}

// An update of the starter's carries whatever is delayed, even from before a checkpoint. So that is replaced
// first, or it could overwrite what is set at once.
std::string requests_at_once(Attributes attributes) {
  std::erase_if(attributes, [](const Attribute& one) { return one.route == Route::delayed; });
  return delayed_requests(attributes) + immediate_requests(attributes);
}

// Whether the last answers, one for each of these lines, are all yes. It removes them.
bool take_answers(std::vector<std::string_view>& answers, std::string_view lines) {
  const auto count = std::ranges::count(lines, '\n');
  const bool agreed = std::count(answers.end() - count, answers.end(), "0") == count;
  answers.erase(answers.end() - count, answers.end());
  return agreed;
}

template <typename Address>
Fd start_connecting(int family, const Address& address) {
  Fd stream(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const bool started =
      ::connect(stream.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  return started || errno == EINPROGRESS ? std::move(stream) : Fd();
}

Fd connect_to(const std::string& host, std::int64_t port, Chirp::Reach reach) {
  if (port < 1 || port > UINT16_MAX) return {};
  const auto wire_port = htons(static_cast<std::uint16_t>(port));
  sockaddr_in four{.sin_family = AF_INET, .sin_port = wire_port};
  const bool allowed = reach == Chirp::Reach::any_address || host.starts_with("127.");
  if (allowed && inet_pton(AF_INET, host.c_str(), &four.sin_addr) == 1) {
    return start_connecting(AF_INET, four);
  }
  const sockaddr_in6 six{.sin6_family = AF_INET6, .sin6_port = wire_port, .sin6_addr = in6addr_loopback};
  return host == "::1" ? start_connecting(AF_INET6, six) : Fd();
}

bool wait_for(int fd, short event, Seconds deadline) {
  pollfd waiting{fd, event, 0};
  const double milliseconds = std::clamp(std::ceil((deadline - now()).count() * 1000), 0.0, 1e9);
  return poll(&waiting, 1, static_cast<int>(milliseconds)) > 0;
}

}  // namespace

std::string chirp_string(std::string_view text, std::size_t beside) {
  // The starter reads delayed values with C's escapes and the schedd reads immediate ones with \" alone,
  // so a backslash cannot be written for both.
  std::string line = printable(text);
  std::replace(line.begin(), line.end(), '\\', '/');
  std::replace(line.begin(), line.end(), '"', '\'');
  return '"' + shortened(line, longest_expression - 2 - beside) + '"';
}

void Chirp::connect(Seconds patience) {
  const auto fields = split(config_, " \t\r\n");
  if (socket_ || fields.size() != 3) return;
  socket_ = connect_to(std::string(fields[0]), to_integer(fields[1]).value_or(0), reach_);
  lines_sent_ = 0;
  const bool connected = socket_ && wait_for(socket_.get(), POLLOUT, now() + patience);
  if (!connected || !send(fmt::format("cookie {}\n", word(fields[2])))) socket_ = Fd();
}

// All that a run sends fits in the socket's buffer.
bool Chirp::send(std::string_view lines) {
  lines_sent_ += std::ranges::count(lines, '\n');
  return ::send(socket_.get(), lines.data(), lines.size(), MSG_NOSIGNAL) ==
         static_cast<ssize_t>(lines.size());
}

void Chirp::announce(const Attributes& attributes) {
  if (socket_ && immediate_ && !attributes.empty()) send(requests_at_once(attributes));
}

// The server closes once it has answered everything, including what another process of ours announced.
std::optional<std::string> Chirp::replies(Seconds deadline) {
  shutdown(socket_.get(), SHUT_WR);
  std::string text;
  std::array<char, 256> buffer;
  while (text.size() < longest_replies && wait_for(socket_.get(), POLLIN, deadline)) {
    const auto got = recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (got <= 0) return got == 0 ? std::optional(text) : std::nullopt;
    text.append(buffer.data(), static_cast<std::size_t>(got));
  }
  return std::nullopt;
}

Receipt Chirp::deliver(const Attributes& attributes, const std::optional<std::string>& news,
                       Seconds patience) {
  const Seconds deadline = now() + patience;
  // A full queue, or the bridge of a new container, loses packets. The kernel sends them again within this.
  constexpr Seconds resending{10};
  connect(news ? std::min(patience, resending) : brief_wait);
  const bool at_once = immediate_ && news;
  std::string lines;
  if (at_once) {
    lines += fmt::format("ulog {}\n", word(shortened(printable(*news), longest_log_line)));
    lines += requests_at_once(attributes);
  }
  lines += delayed_requests(attributes);
  const std::string text = (socket_ && send(lines) ? replies(deadline) : std::nullopt).value_or("");
  socket_ = Fd();

  auto answers = split(text);
  const bool all_answered = !answers.empty() && std::ssize(answers) >= lines_sent_;
  if (!all_answered || !take_answers(answers, delayed_requests(attributes))) return Receipt::none;
  return at_once && take_answers(answers, immediate_requests(attributes)) ? Receipt::by_schedd
                                                                          : Receipt::by_starter;
}

}  // namespace cgleash::htcondor
