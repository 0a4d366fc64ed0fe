#include "cgleash/history.hpp"

#include <sys/stat.h>

#include <set>

#include "cgleash/files.hpp"
#include "cgleash/text.hpp"

namespace cgleash {
namespace {

constexpr std::size_t most_files =
    100'000;  // The job waits meanwhile, and on NFS each may take a millisecond.

[[noreturn]] void fail(std::string_view path, std::string_view why) {
  throw Failure("cannot measure the input {}: {}. Give --input-size instead.", in_quotes(path), why);
}

class Count {
 public:
  void add(std::string_view named) {
    std::vector<std::string> ahead{std::string(named)};
    for (bool is_named = true; !ahead.empty(); is_named = false) {
      const std::string path = std::move(ahead.back());
      ahead.pop_back();
      struct stat entry {};
      if (stat(path.c_str(), &entry) != 0) {
        if (!is_named && (errno == ENOENT || errno == ELOOP)) continue;  // A broken link.
        fail(path, reason());
      }
      if (!seen_.emplace(entry.st_dev, entry.st_ino).second) continue;
      if (S_ISDIR(entry.st_mode)) {
        list(path, ahead);
      } else if (S_ISREG(entry.st_mode)) {
        total_ = std::min(total_ + std::min(Bytes{entry.st_size}, unlimited), unlimited);
      } else if (is_named) {
        fail(path, "it is neither a file nor a folder");
      }
    }
  }

  [[nodiscard]] Bytes total() const { return total_; }

 private:
  void list(const std::string& path, std::vector<std::string>& ahead) {
    const Fd folder = open_directory(AT_FDCWD, path);
    while (const auto names = folder ? read_entries(folder.get(), Entries::all) : std::nullopt) {
      for (const std::string& name : *names) ahead.push_back(fmt::format("{}/{}", path, name));
      listed_ += names->size();
      if (listed_ > most_files) {
        fail(path, fmt::format("there are more than the limit of {} files", most_files));
      }
    }
    if (errno != 0) fail(path, reason());
  }

  std::set<std::pair<dev_t, ino_t>> seen_;
  std::size_t listed_ = 0;
  Bytes total_;
};

}  // namespace

Bytes input_size(const std::vector<std::string_view>& paths) {
  const OwnRights rights;
  Count count;
  for (const std::string_view path : paths) count.add(path);
  return count.total();
}

}  // namespace cgleash
