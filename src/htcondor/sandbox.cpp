#include "htcondor/sandbox.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "cgleash/files.hpp"
#include "cgleash/text.hpp"

namespace cgleash::htcondor {
namespace {

std::string folder_of(std::string_view path) {
  const auto slash = path.rfind('/');
  return std::string(slash == std::string_view::npos ? "." : path.substr(0, slash));
}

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

Sandbox::Sandbox(const char* job_ad_path) {
  if (job_ad_path != nullptr && *job_ad_path != '\0') folder_ = folder_of(job_ad_path);
}

std::optional<std::string> Sandbox::make_report_path() const {
  if (folder_.empty()) return std::nullopt;
  // If this fails, so does writing the report, which says why.
  mkdir((folder_ + "/.cgleash").c_str(), 0755);
  return folder_ + "/.cgleash/report";
}

std::string Sandbox::chirp_config(const char* path) const {
  if (path == nullptr || folder_.empty()) return {};
  const std::string folder = folder_of(path);
  // With STARTER_NESTED_SCRATCH it is in "user", beside the scratch folder.
  if (folder != folder_ && folder != folder_of(folder_) + "/user") return {};
  const Fd file = open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
  return (file ? read_all(file.get(), 1024) : std::nullopt).value_or("");
}

bool Sandbox::outputs_missing(const Ad& job) const {
  const std::string list = job.string("TransferOutput").value_or("");
  const auto names = split(list, ",");
  const Fd folder = open_directory(AT_FDCWD, folder_);
  const bool transfers = !folder_.empty() && job.string("Iwd") == folder_;
  return transfers && std::any_of(names.begin(), names.end(), [&](std::string_view name) {
           return !trim(name).empty() && !exists(folder.get(), std::string(trim(name)));
         });
}

void Sandbox::leave_note(DockerNote note) const {
  // The job may have removed our folder.
  if (note == DockerNote::none || !make_report_path()) return;
  open_at(AT_FDCWD, folder_ + "/" + note_path(note), O_WRONLY | O_CREAT | O_EXCL, 0644);
}

}  // namespace cgleash::htcondor
