// Whether a run has shown all that its request has to cover. If it has not, its need is only a lower bound,
// and never lowers the request.
#pragma once

#include "launcher/model/evidence.hpp"

namespace cgleash {

class Coverage {
 public:
  Coverage(const Plan& plan, Evidence& evidence);

  void add(const Processes& processes);
  void add_signal(int signal);  // One that the job was sent, by anybody.

  // For a job that ended by itself.
  void review();

 private:
  void add_program(std::string_view name);
  [[nodiscard]] bool only_waited() const;

  const Plan& plan_;
  Evidence& evidence_;
  std::optional<int> signal_;
};

}  // namespace cgleash
