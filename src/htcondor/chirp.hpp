// Setting job attributes through the starter's chirp server.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cgleash/files.hpp"
#include "cgleash/units.hpp"

namespace cgleash::htcondor {

// Each attribute that is set at once is an update of the queue. The starter holds a delayed one back until
// its next update or the job's exit, and takes only names that start with "Chirp".
enum class Route { both, delayed, at_once };

struct Attribute {
  std::string name;
  std::string expression;
  Route route = Route::both;
};

enum class Receipt {
  none,
  by_starter,  // They are lost if HTCondor ends the run itself, or if the starter loses its shadow.
  by_schedd,
};

using Attributes = std::vector<Attribute>;

// A ClassAd string for the starter's parser, cut to the size that it takes beside so many other bytes.
std::string chirp_string(std::string_view text, std::size_t beside = 0);

class Chirp {
 public:
  // For a connection. A healthy job is kept waiting no longer.
  static constexpr Seconds brief_wait{0.2};

  // The starter listens on loopback, or for a Docker job on Docker's bridge.
  enum class Reach { loopback, any_address };

  // `config` is the text of the starter's file. If its address is out of reach, nothing is ever sent.
  Chirp(std::string config, bool immediate, Reach reach = Reach::loopback)
      : config_(std::move(config)), immediate_(immediate), reach_(reach) {}

  // Before a fork, so that what either process sends stays in order.
  void connect(Seconds patience = brief_wait);

  // Sends without waiting, and only if the starter passes attributes on at once.
  void announce(const Attributes& attributes);

  // With `news`, a line for the job's event log, the attributes go at once where that is allowed; otherwise
  // they wait for the starter's next update, or the exit. Ends the connection.
  Receipt deliver(const Attributes& attributes, const std::optional<std::string>& news, Seconds patience);

 private:
  bool send(std::string_view lines);
  std::optional<std::string> replies(Seconds deadline);

  std::string config_;
  bool immediate_;
  Reach reach_;
  Fd socket_;
  std::int64_t lines_sent_ = 0;
};

}  // namespace cgleash::htcondor
