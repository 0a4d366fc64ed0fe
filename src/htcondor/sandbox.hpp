// The job's scratch folder, with the two ads that the starter writes there and the files that it looks at.
#pragma once

#include <optional>
#include <string>

#include "htcondor/ad.hpp"
#include "htcondor/docker.hpp"

namespace cgleash::htcondor {

// Both throw a Failure that names the ad and its file. `path` is the variable's value, and may be null.
Ad read_job_ad(const char* path);
Ad read_machine_ad(const char* path);

class Sandbox {
 public:
  // The folder of the job ad, whose variable a job cannot override. The path may be null.
  explicit Sandbox(const char* job_ad_path);

  // In a folder of its own, because the starter sends back new files but no new folders.
  [[nodiscard]] std::optional<std::string> make_report_path() const;

  // Empty unless `path` lies in the slot's folder: with chirp off, the variable is the job's to set.
  [[nodiscard]] std::string chirp_config(const char* path) const;

  [[nodiscard]] bool outputs_missing(const Ad& job) const;

  void leave_note(DockerNote note) const;

 private:
  std::string folder_;
};

}  // namespace cgleash::htcondor
