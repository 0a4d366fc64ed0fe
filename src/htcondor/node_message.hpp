// What a wrapper tells condor-node. Each message is whole, so only the last one counts.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <optional>
#include <string>

#include "cgleash/files.hpp"

namespace cgleash::htcondor {

struct NodeHold {
  std::string reason;
  int subcode = 0;
};

struct Figures {
  std::optional<Bytes> need;
  std::optional<Bytes> highest_need;
  std::optional<Bytes> hard;
  std::optional<Bytes> borrowed;
  std::optional<bool> stalled;

  friend bool operator==(const Figures&, const Figures&) = default;
};

// A job can send anything, but it speaks only for its own slot. The command line is never part of it.
struct NodeMessage {
  std::optional<std::string> id;
  std::optional<std::string> owner;
  std::optional<std::string> report;   // Its name in the site's report-dir.
  std::optional<std::string> history;  // The same in the history, with the label's folder.
  std::optional<Bytes> requested;
  Figures figures;
  bool has_ended = false;  // The last report is written.
  std::optional<NodeHold> hold;
};

constexpr std::size_t largest_node_message = 8192;

// As a slot's ad shows them.
std::string figure_attributes(const Figures& figures);

// It is a ClassAd. What cannot be read of it, or could name another folder's file, is left out.
std::string encode(const NodeMessage& message);
NodeMessage decode_node_message(std::string_view text);

// A glidein's folders can be deeper than an address allows. This one then leads through the open folder.
struct SocketAddress {
  explicit SocketAddress(const std::string& path);
  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  Fd folder;
  sockaddr_un address{.sun_family = AF_UNIX};
};

}  // namespace cgleash::htcondor
