#include "htcondor/ad_files.hpp"

#include "cgleash/files.hpp"
#include "cgleash/text.hpp"

namespace cgleash::htcondor {
namespace {

Ad read_ad(std::string_view kind, std::string_view variable, const char* path, bool (*is_whole)(const Ad&),
           std::string_view needed) {
  if (path == nullptr || *path == '\0') {
    throw Failure("there is no {}: ${} is not set. Outside HTCondor, run cgleash instead.", kind, variable);
  }
  // A pipe in the ad's place must not keep us waiting.
  const Fd file = open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
  const auto text = file ? read_all(file.get()) : std::nullopt;
  if (!text) throw Failure("cannot read the {} {}: {}.", kind, in_quotes(path), reason());
  try {
    Ad ad(*text);
    if (!is_whole(ad)) throw Failure("it has no {}", needed);
    return ad;
  } catch (const Failure& failure) {
    throw Failure("the {} {} is damaged: {}.", kind, in_quotes(path), failure.what());
  }
}

}  // namespace

Ad read_job_ad(const char* path) {
  const auto is_whole = [](const Ad& ad) { return ad.count("ClusterId").has_value(); };
  return read_ad("job ad", "_CONDOR_JOB_AD", path, is_whole, "ClusterId");
}

Ad read_machine_ad(const char* path) {
  const auto is_whole = [](const Ad& ad) { return ad.megabytes("Memory").has_value(); };
  return read_ad("machine ad", "_CONDOR_MACHINE_AD", path, is_whole, "Memory that is a number of MiB");
}

}  // namespace cgleash::htcondor
