// The wrapper's connection to condor-node. If it closes before the job's end was told, the wrapper was
// killed.
#pragma once

#include "htcondor/node_message.hpp"

namespace cgleash::htcondor {

class NodeLink {
 public:
  // Before any fork. Without a path it does nothing.
  NodeLink(std::optional<std::string> path, NodeMessage message);

  // A healthy job never waits for these, however slow the node is.
  void tell_start(std::optional<Bytes> hard);
  void tell_figures(const LiveFigures& figures);
  void tell_end();

  // Whether the node has taken the request.
  bool ask_for(const NodeHold& hold, Seconds patience);

  // The second is for the process that the starter knows. It waits to be ended by the starter, but only after
  // the first has been called, in any of our processes.
  void expect_hold() const;
  void wait_for_hold() const;

 private:
  bool connect();
  bool send();
  bool send_and_hear_back(Seconds patience);

  std::optional<std::string> path_;
  NodeMessage message_;
  Fd socket_;
  Seconds sent_at_{};
  Fd is_expected_;  // An event counter, which forks share.
};

}  // namespace cgleash::htcondor
