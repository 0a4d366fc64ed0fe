#include "cgleash/history.hpp"

#include <fmt/format.h>
#include <sys/random.h>
#include <unistd.h>

#include <cctype>
#include <chrono>
#include <cstdint>
#include <tuple>

namespace cgleash {
namespace {

// FNV-1a, which unlike std::hash is the same in every build.
std::uint64_t checksum(std::string_view bytes) {
  std::uint64_t sum = 0xcbf29ce484222325;
  for (const char byte : bytes) sum = (sum ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return sum;
}

}  // namespace

std::string label_folder(const std::optional<std::string>& label) {
  constexpr std::size_t longest = 200;  // A file's name has at most 255 bytes.
  if (!label) return std::string(unlabelled_folder);
  std::string name(label_folder_prefix);
  for (const char c : *label) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_plain = std::isalnum(byte) != 0 || c == '-' || c == '_' || c == '.';
    name += is_plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return name.size() <= longest ? name : fmt::format("{}+{:016x}", name.substr(0, longest), checksum(*label));
}

std::string new_history_path(const std::string& history, const std::optional<std::string>& label) {
  // The process id stands in if the machine has no random numbers yet.
  auto random = static_cast<std::uint64_t>(getpid());
  std::ignore = getrandom(&random, sizeof random, GRND_NONBLOCK);
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return fmt::format("{}/{}/{:017.6f}-{:016x}.json", history, label_folder(label),
                     std::chrono::duration<double>(now).count(), random);
}

}  // namespace cgleash
