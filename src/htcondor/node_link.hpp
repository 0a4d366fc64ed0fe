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

  // Returns when the node has taken the request, or has been given up on.
  void ask_for(const NodeHold& hold);

  // In the process that the starter knows. If the node has taken a request, this waits for the starter's
  // signal.
  void wait_for_hold() const;

 private:
  bool connect();
  bool send();
  bool send_and_hear_back(Seconds patience);

  std::optional<std::string> path_;
  NodeMessage message_;
  Fd socket_;
  Seconds sent_at_{};
  Fd is_asked_;  // It becomes readable, in each of our processes, once the node has taken a request.
};

}  // namespace cgleash::htcondor
