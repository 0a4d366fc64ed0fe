#include "htcondor/records.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

#include <algorithm>

#include "cgleash/files.hpp"
#include "cgleash/text.hpp"
#include "launcher/system/machine.hpp"

namespace cgleash::htcondor {
namespace {

constexpr std::size_t longest_word = 200;

// Safe as a file's name, and as one field of a line.
std::string plain_word(std::string_view text) {
  std::string word(text.substr(0, longest_word));
  const auto unsafe = [](char c) { return !is_attribute_name({&c, 1}) && c != '.' && c != '-' && c != '@'; };
  std::replace_if(word.begin(), word.end(), unsafe, '_');
  return word;
}

}  // namespace

std::string report_extension(Format format) {
  return format == Format::json ? ".json" : format == Format::classad ? ".ad" : ".txt";
}

std::string report_name(const Ad& job) {
  const auto id = job.string("GlobalJobId");
  if (!id) return plain_word(fmt::format("job_{}_{}", utc_now(), getpid()));
  return fmt::format("job_{}_run{}", plain_word(*id), job.count("NumShadowStarts").value_or(1));
}

std::string megabytes_or(std::string_view unknown, std::optional<Bytes> size) {
  return size ? std::to_string(whole_mebibytes(*size)) : std::string(unknown);
}

std::string syslog_line(const std::optional<std::string>& owner, const Report& report) {
  return fmt::format(
      "job={} owner={} verdict={} enforcement={} limit_mb={} need_mb={} advice_mb={} warnings={} summary={}",
      report.job.id.value_or("null"), plain_word(owner.value_or("null")), name(report.verdict),
      name(report.limits.enforcement), megabytes_or("null", report.limits.hard),
      megabytes_or("null", report.memory.need),
      report.advice ? megabytes_or("null", report.advice->request) : "null", report.warnings.size(),
      in_quotes(report.summary));
}

void send_to_syslog(const std::string& line, const std::string& socket_path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  socket_path.copy(static_cast<char*>(address.sun_path), sizeof address.sun_path - 1);
  const std::string message = fmt::format("<{}>cgleash[{}]: {}", LOG_USER | LOG_INFO, getpid(), line);
  const Fd datagrams(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  sendto(datagrams.get(), message.data(), message.size(), MSG_NOSIGNAL,
         reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

}  // namespace cgleash::htcondor
