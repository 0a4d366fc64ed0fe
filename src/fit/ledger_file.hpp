// Finding the file that one user's runs of a budget share. It lasts while any of them holds it open.
// Its folder is open to all, so its name ends in a random part that no other user can take first.
#pragma once

#include "cgleash/history.hpp"
#include "launcher/cgroup/parent.hpp"

namespace cgleash::fit {

class LedgerFile {
 public:
  Fd file;

  // Runs that start at once may each make a file. A run stays only if it then sees no other.
  explicit LedgerFile(const std::string& key) {
    const std::string prefix = fmt::format("{}{:016x}-", family_, checksum(key));
    for (unsigned round = 1;; ++round) {
      const std::uint64_t random = checksum(new_history_name({}));
      const auto found = files_in_use(prefix);
      name_ = found.empty() ? fmt::format("{}{:016x}", prefix, random) : found.front();
      if (found.size() <= 1) file = open_if_ours(name_, found.empty() ? O_CREAT | O_EXCL : 0);
      if (!file && found.empty()) fail(errno);
      if (flock(file.get(), LOCK_SH | LOCK_NB) == 0 && files_in_use(prefix) == std::vector{name_}) return;
      leave();
      std::this_thread::sleep_for(std::chrono::microseconds(random % 2000 * std::min(round, 100U)));
    }
  }
  ~LedgerFile() { leave(); }
  void leave() { remove_if_unused(std::exchange(file, Fd()), name_); }

  [[noreturn]] void fail(int why) const { throw Failure("cannot use {}: {}.", path_, reason(why)); }

  // It never waits. The lock is shared with our forks, and lasts until the last of them has ended.
  bool lock_byte(std::size_t at, short how = F_WRLCK) const {
    const struct flock byte { how, SEEK_SET, static_cast<off_t>(at), 1 };
    return fcntl(file.get(), F_OFD_SETLK, &byte) == 0;
  }

 private:
  [[nodiscard]] Fd open_if_ours(const std::string& name, int flags) const {
    const Fd one = open_at(folder_.get(), name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | flags, 0600);
    struct stat entry {};
    if (!one || fstat(one.get(), &entry) != 0 || entry.st_uid != geteuid()) return {};
    return Fd(fcntl(one.get(), F_DUPFD_CLOEXEC, 3));  // As standard error, it would get our messages.
  }

  bool remove_if_unused(const Fd& one, const std::string& name) const {
    return flock(one.get(), LOCK_EX | LOCK_NB) == 0 && unlinkat(folder_.get(), name.c_str(), 0) == 0;
  }

  // It also removes those of any budget whose runs were all killed.
  [[nodiscard]] std::vector<std::string> files_in_use(const std::string& prefix) const {
    auto names = list_directory(folder_.get(), ".");
    if (names.empty() && errno != 0) fail(errno);
    std::erase_if(names, [&](const std::string& name) {
      const Fd one = name.starts_with(family_) ? open_if_ours(name, 0) : Fd();
      return !one || remove_if_unused(one, name) || !name.starts_with(prefix);
    });
    return names;
  }

  const char* path_ = access("/dev/shm", R_OK | W_OK) == 0 ? "/dev/shm" : "/tmp";
  Fd folder_ = open_directory(AT_FDCWD, path_);
  std::string family_ = fmt::format("cgleash-fit-{}-", geteuid());
  std::string name_;
};

}  // namespace cgleash::fit
