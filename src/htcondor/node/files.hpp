// The files that condor-node writes.
#pragma once

#include <vector>

#include "htcondor/node/callers.hpp"
#include "htcondor/node_message.hpp"

namespace cgleash::htcondor {

// Puts the record beside each of the run's reports, where the site's config says that those are.
void keep_record(const NodeMessage& last, const Report& record);

struct Remembered {
  Wrapper wrapper;
  Seconds started{};  // Since 1970.
  NodeMessage message;
};

// A file for each slot whose job runs. A node that starts after a crash or a reboot finds those that it
// missed.
class Memory {
 public:
  explicit Memory(std::string folder) : folder_(std::move(folder)) {}

  [[nodiscard]] std::vector<Remembered> recall() const;
  void remember(const Remembered& job) const;
  void forget(const std::string& slot) const;

 private:
  std::string folder_;
};

}  // namespace cgleash::htcondor
