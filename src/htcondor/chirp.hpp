// Setting job attributes through the starter's chirp server.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"
#include "sys/files.hpp"

namespace cgleash::htcondor {

struct Attribute {
  std::string name;
  std::string expression;
  bool never_at_once = false;
};

using Attributes = std::vector<Attribute>;

// A ClassAd string for the starter's parser, cut to the size that it takes.
std::string chirp_string(std::string_view text);

class Chirp {
 public:
  // `config` is the text of the starter's file. Unless it names a loopback address, nothing is ever sent.
  Chirp(std::string config, bool immediate) : config_(std::move(config)), immediate_(immediate) {}

  // Before a fork, so that what either process sends stays in order.
  void connect();

  // Sends without waiting, and only if the starter passes attributes on at once.
  void announce(const Attributes& attributes);

  // With `news`, a line for the job's event log, the attributes go at once where that is allowed; otherwise
  // they wait for the starter's next update, or the exit. True if the starter took them in time. Ends the
  // connection.
  bool deliver(const Attributes& attributes, const std::optional<std::string>& news, Seconds patience);

 private:
  bool send(std::string_view lines);
  std::optional<std::string> replies(Seconds deadline);

  std::string config_;
  bool immediate_;
  Fd socket_;
};

}  // namespace cgleash::htcondor
