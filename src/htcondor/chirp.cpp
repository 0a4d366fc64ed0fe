#include "htcondor/chirp.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"
#include "sys/machine.hpp"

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

std::string word(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == ' ' || c == '\\') escaped += '\\';
    escaped += c;
  }
  return escaped;
}

std::string requests(std::string_view verb, const Attributes& attributes) {
  std::string lines;
  for (const auto& one : attributes) lines += fmt::format("{} {} {}\n", verb, one.name, word(one.expression));
  return lines;
}

// An update of the starter's carries whatever is delayed, even from before a checkpoint. So that is replaced
// first, or it could overwrite what is set at once.
std::string requests_at_once(Attributes attributes) {
  std::erase_if(attributes, [](const Attribute& one) { return one.never_at_once; });
  return requests("set_job_attr_delayed", attributes) + requests("set_job_attr", attributes);
}

template <typename Address>
Fd start_connecting(int family, const Address& address) {
  Fd stream(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const bool started =
      ::connect(stream.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  return started || errno == EINPROGRESS ? std::move(stream) : Fd();
}

Fd connect_to_loopback(const std::string& host, std::int64_t port) {
  if (port < 1 || port > UINT16_MAX) return {};
  const auto wire_port = htons(static_cast<std::uint16_t>(port));
  sockaddr_in four{.sin_family = AF_INET, .sin_port = wire_port};
  if (inet_pton(AF_INET, host.c_str(), &four.sin_addr) == 1 && host.starts_with("127.")) {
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

std::string chirp_string(std::string_view text) {
  // The starter reads delayed values with C's escapes and the schedd reads immediate ones with \" alone,
  // so a backslash cannot be written for both.
  std::string line = printable(text);
  std::replace(line.begin(), line.end(), '\\', '/');
  std::replace(line.begin(), line.end(), '"', '\'');
  return '"' + shortened(line, longest_expression - 2) + '"';
}

void Chirp::connect() {
  const auto fields = split(config_, " \t\r\n");
  if (socket_ || fields.size() != 3) return;
  socket_ = connect_to_loopback(std::string(fields[0]), to_integer(fields[1]).value_or(0));
  // On loopback the kernel answers for the server, unless its queue is full.
  const bool connected = socket_ && wait_for(socket_.get(), POLLOUT, now() + Seconds(0.2));
  if (!connected || !send(fmt::format("cookie {}\n", word(fields[2])))) socket_ = Fd();
}

// All that a run sends fits in the socket's buffer.
bool Chirp::send(std::string_view lines) {
  return ::send(socket_.get(), lines.data(), lines.size(), MSG_NOSIGNAL) ==
         static_cast<ssize_t>(lines.size());
}

void Chirp::announce(const Attributes& attributes) {
  if (socket_ && immediate_) send(requests_at_once(attributes));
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

bool Chirp::deliver(const Attributes& attributes, const std::optional<std::string>& news, Seconds patience) {
  const Seconds deadline = now() + patience;
  connect();
  std::string lines;
  if (immediate_ && news) {
    lines += fmt::format("ulog {}\n", word(shortened(printable(*news), longest_log_line)));
    lines += requests_at_once(attributes);
  }
  lines += requests("set_job_attr_delayed", attributes);
  const std::string text = (socket_ && send(lines) ? replies(deadline) : std::nullopt).value_or("");
  socket_ = Fd();

  // The first answer is the cookie's, and the last are those of the delayed attributes.
  const auto answers = split(text);
  const auto size = std::ssize(attributes);
  return std::ssize(answers) > size && std::count(answers.end() - size, answers.end(), "0") == size;
}

}  // namespace cgleash::htcondor
