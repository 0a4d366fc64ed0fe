#include "cgleash/history.hpp"

#include <sys/random.h>
#include <sys/stat.h>

#include <cctype>
#include <set>
#include <tuple>

#include "cgleash/files.hpp"
#include "cgleash/text.hpp"

namespace cgleash {
namespace {

Failure unmeasured(std::string_view path, std::string_view why) {
  return Failure("cannot measure the input {}: {}. Give --input-size instead.", in_quotes(path), why);
}

}  // namespace

std::uint64_t checksum(std::string_view bytes) {
  std::uint64_t sum = 0xcbf29ce484222325;
  for (const char byte : bytes) sum = (sum ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return sum;
}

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

std::string new_history_name(const std::optional<std::string>& label) {
  // The process id stands in if the machine has no random numbers yet.
  auto random = static_cast<std::uint64_t>(getpid());
  std::ignore = getrandom(&random, sizeof random, GRND_NONBLOCK);
  const Seconds now = std::chrono::system_clock::now().time_since_epoch();
  return fmt::format("{}/{:017.6f}-{:016x}.json", label_folder(label), now.count(), random);
}

Bytes input_size(const std::vector<std::string_view>& paths) {
  constexpr std::size_t most = 100'000;  // The job waits meanwhile, and on NFS each may take a millisecond.
  const std::string too_many = fmt::format("there are more than the limit of {} files", most);
  const OwnRights rights;
  std::vector<std::string> found;
  std::set<std::pair<dev_t, ino_t>> seen;
  Bytes total;
  for (std::size_t next = 0; next < paths.size() + found.size(); ++next) {
    const bool is_named = next < paths.size();
    const std::string path = is_named ? std::string(paths[next]) : std::move(found[next - paths.size()]);
    struct stat entry {};
    if (stat(path.c_str(), &entry) != 0) {
      if (!is_named && (errno == ENOENT || errno == ELOOP)) continue;  // A broken link.
      throw unmeasured(path, reason());
    }
    if (!seen.emplace(entry.st_dev, entry.st_ino).second) continue;
    if (S_ISDIR(entry.st_mode)) {
      const auto names = list_directory(AT_FDCWD, path, Entries::all, most + 1);
      if (names.empty() && errno != 0) throw unmeasured(path, reason());
      for (const std::string& name : names) found.push_back(fmt::format("{}/{}", path, name));
      if (found.size() > most) throw unmeasured(path, too_many);
    } else if (S_ISREG(entry.st_mode)) {
      total = std::min(total + std::min(Bytes{entry.st_size}, unlimited), unlimited);
    } else if (is_named) {
      throw unmeasured(path, "it is neither a file nor a folder");
    }
  }
  return total;
}

}  // namespace cgleash
