// HTCondor's job ads, as people paste them.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace cgleash::inspect {

// The attributes that bear on a hold. A value is a string's content with its blanks folded, or else the
// expression as written. What is undefined is empty.
struct JobAd {
  std::string cluster_id, proc_id;
  std::string hold_reason, hold_code, hold_subcode;
  std::string last_hold_reason, last_hold_code, last_hold_subcode;
  std::string vacate_reason, vacate_code, vacate_subcode;
  std::string request_memory, memory_provisioned, resident_kib;
  std::string request_cpus, cpus_provisioned;
  std::string remote_host, last_remote_host;
};

// Visits the ads in unquoted text, in long or JSON form, whatever stands around them.
using JobAdVisitor = std::function<void(const JobAd&)>;
void find_job_ads(std::string_view text, const JobAdVisitor& visit);

}  // namespace cgleash::inspect
