#include "htcondor/node_link.hpp"

#include <sys/eventfd.h>

#include "launcher/run/processes.hpp"

namespace cgleash::htcondor {

NodeLink::NodeLink(std::optional<std::string> path, NodeMessage message)
    : path_(std::move(path)),
      message_(std::move(message)),
      is_expected_(path_ ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1) {}

bool NodeLink::connect() {
  if (!path_) return false;
  const SocketAddress node(*path_);
  socket_ = Fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (::connect(socket_.get(), node.get(), sizeof node.address) != 0) socket_ = Fd();
  return static_cast<bool>(socket_);
}

// A node that is slow keeps its connection, and misses this message.
bool NodeLink::send() {
  sent_at_ = now();
  if (!socket_) return false;
  const std::string text = encode(message_);
  if (::send(socket_.get(), text.data(), text.size(), MSG_NOSIGNAL) > 0) return true;
  if (errno != EAGAIN) socket_ = Fd();
  return false;
}

// The node can tell a caller's slot only while that caller lives.
bool NodeLink::send_and_hear_back(Seconds patience) {
  if (!connect() || !send() || shutdown(socket_.get(), SHUT_WR) != 0) return false;
  pollfd answer{socket_.get(), POLLIN, 0};
  char byte = 0;
  return poll(&answer, 1, static_cast<int>(patience.count() * 1000)) > 0 &&
         recv(socket_.get(), &byte, 1, 0) > 0;
}

void NodeLink::tell_start(std::optional<Bytes> hard) {
  message_.figures.hard = hard;
  if (connect()) send();
}

void NodeLink::tell_figures(const LiveFigures& figures) {
  constexpr Seconds after_a_change{0.25};
  constexpr Seconds without_one{10};  // This finds a node that has been restarted.
  if (!path_) return;
  const Figures fresh{figures.need, figures.highest_need, figures.hard, figures.borrowed, figures.stalled};
  if (now() < sent_at_ + (fresh == message_.figures ? without_one : after_a_change)) return;
  message_.figures = fresh;
  if (!send() && !socket_ && connect()) send();
}

void NodeLink::tell_end() {
  constexpr Seconds moment{0.2};
  message_.has_ended = true;
  if (!send() && !socket_) send_and_hear_back(moment);
}

bool NodeLink::ask_for(const NodeHold& hold, Seconds patience) {
  message_.hold = hold;
  const Seconds deadline = now() + patience;
  bool is_taken = false;
  retry_for(patience, [&] {
    is_taken = send_and_hear_back(patience);
    return is_taken || now() > deadline;
  });
  return is_taken;
}

void NodeLink::expect_hold() const { eventfd_write(is_expected_.get(), 1); }

void NodeLink::wait_for_hold() const {
  constexpr Seconds patience{900};  // Three times the default of STARTER_UPDATE_INTERVAL.
  if (eventfd_t count = 0; !is_expected_ || eventfd_read(is_expected_.get(), &count) != 0) return;
  // The hold comes as SIGKILL. Any other signal of the starter's ends the run for another reason.
  for (const Seconds deadline = now() + patience; now() < deadline;) {
    const auto signal = next_signal(std::max(deadline - now(), Seconds{}));
    if (signal && signal->si_pid == getppid() && signal->si_signo != SIGCONT) return;
  }
  say("the startd did not hold the job when it was asked to.");
}

}  // namespace cgleash::htcondor
