// Writing a file without following links that others planted. This folder writes files.
#pragma once

#include <sys/stat.h>

#include <climits>
#include <list>

#include "launcher/system/machine.hpp"

namespace cgleash {

// The file's own folder is made with the mode of the one above it, so that the same users share both.
enum class MissingFolders { refuse, make };

struct Place {
  Fd folder;
  std::string name;
  bool is_stream = false;  // A device, a pipe or one of our descriptors: these cannot be replaced.
  mode_t mode = 0;         // Of what had that name when the place was found.
  Fd stream;               // A named pipe cannot be opened until it has a reader.

  // It never waits. False, with errno set, if there is no stream yet.
  bool open_stream() {
    if (stream) return true;
    const OwnRights rights;
    stream = open_at(folder.get(), name, O_WRONLY | O_NONBLOCK | O_NOFOLLOW);
    return stream && fcntl(stream.get(), F_SETFL, O_APPEND) == 0;
  }
};

[[noreturn]] inline void fail_by(int error = errno) { throw Failure("{}", reason(error)); }

inline std::optional<int> named_descriptor(std::string_view path) {
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  for (const std::string_view prefix : {"/dev/fd/", "/proc/self/fd/"}) {
    if (!path.starts_with(prefix)) continue;
    if (const auto number = to_integer(path.substr(prefix.size()))) return static_cast<int>(*number);
  }
  return std::nullopt;
}

inline Place own_descriptor(int fd) {
  Place place{.is_stream = true, .stream = Fd(fcntl(fd, F_DUPFD_CLOEXEC, 3))};
  if (!place.stream) fail_by();
  return place;
}

// Root trusts only what no other user could have put there. Other users apply the kernel's rule for /tmp.
inline bool is_trusted(const struct stat& entry, int folder) {
  struct stat holder {};
  if (fstat(folder, &holder) != 0) return false;
  const bool open_to_all = (holder.st_mode & S_IWOTH) != 0;
  if (own_uid() != 0) return !open_to_all || entry.st_uid == own_uid() || entry.st_uid == holder.st_uid;
  const bool others_rename = (holder.st_mode & (S_IWGRP | S_IWOTH)) != 0 && (holder.st_mode & S_ISVTX) == 0;
  return entry.st_uid == 0 && holder.st_uid == 0 && !others_rename;
}

// Many jobs may make the same folder at once, so it has its mode from the start.
inline void make_folder(int above, const std::string& name, bool inherits_mode) {
  struct stat holder {};
  const bool inherits = inherits_mode && fstat(above, &holder) == 0;
  const mode_t mask = umask(0);
  const int made =
      mkdirat(above, name.c_str(), inherits ? (holder.st_mode & ALLPERMS) | S_IRWXU : ACCESSPERMS & ~mask);
  umask(mask);
  if (made != 0 && errno != EEXIST) fail_by();
}

// Walks the path one name at a time. It opens no pipe or device.
inline Place find_place(const std::string& path, MissingFolders missing) {
  constexpr int most_links = 40;
  if (const auto fd = named_descriptor(path)) return own_descriptor(*fd);
  if (path.empty()) throw Failure("the name is empty");
  Fd folder;
  std::list<std::string> ahead;
  const auto enter = [&](const std::string& part) {
    if (part.ends_with('/')) ahead.emplace_front(".");
    const auto names = split(part, "/");
    ahead.insert(ahead.begin(), names.begin(), names.end());
    const bool from_root = part.starts_with('/');
    if (from_root || !folder) folder = open_at(AT_FDCWD, from_root ? "/" : ".", O_PATH);
    if (!folder) fail_by();
  };
  enter(path);
  for (int links = 0; links < most_links;) {
    std::string name = std::move(ahead.front());
    ahead.pop_front();
    const bool is_last = ahead.empty();
    if (!is_last && missing == MissingFolders::make && !exists(folder.get(), name) && errno == ENOENT) {
      make_folder(folder.get(), name, ahead.size() == 1);
    }
    if (Fd next = is_last ? Fd() : open_at(folder.get(), name, O_PATH | O_DIRECTORY | O_NOFOLLOW)) {
      folder = std::move(next);
      continue;
    }
    const int error = errno;
    struct stat entry {};
    if (fstatat(folder.get(), name.c_str(), &entry, AT_SYMLINK_NOFOLLOW) != 0) {
      if (errno != ENOENT) fail_by();
      if (!is_last) throw Failure("the folder {} does not exist", in_quotes(name));
      return {std::move(folder), name};
    }
    if (!is_last && !S_ISLNK(entry.st_mode)) fail_by(error);
    if (S_ISDIR(entry.st_mode)) throw Failure("it is a folder");
    const bool is_used = !S_ISREG(entry.st_mode) && is_trusted(entry, folder.get());
    const bool is_refused = !is_last && !is_used;
    if (is_refused) throw Failure("{} is a link that another user could have planted", in_quotes(name));
    if (!is_used || !S_ISLNK(entry.st_mode)) return {std::move(folder), name, is_used, entry.st_mode};
    std::array<char, PATH_MAX> target{};
    if (readlinkat(folder.get(), name.c_str(), target.data(), target.size() - 1) <= 0) fail_by();
    if (const auto fd = is_last ? named_descriptor(target.data()) : std::nullopt) return own_descriptor(*fd);
    enter(target.data());
    ++links;
  }
  fail_by(ELOOP);
}

// Removes the old file: opening that would follow a hard link to somebody else's. Throws a Failure that gives
// only the reason. An untrusted link in the last place is removed, and one among the folders is refused.
inline Place clear_place(const std::string& path, MissingFolders missing = MissingFolders::refuse) {
  const OwnRights rights;
  Place place = find_place(path, missing);
  const bool failed = !place.is_stream && unlinkat(place.folder.get(), place.name.c_str(), 0) != 0;
  if (failed && errno != ENOENT) fail_by();
  if (!place.is_stream || place.open_stream()) return place;
  if (errno != ENXIO || !S_ISFIFO(place.mode)) fail_by();
  return place;
}

// The same where that works, and no pipe or device is opened.
inline void remove_old_file(const std::string& path) try {
  const OwnRights rights;
  if (!exists(AT_FDCWD, path)) return;
  const Place place = find_place(path, MissingFolders::refuse);
  if (!place.is_stream) unlinkat(place.folder.get(), place.name.c_str(), 0);
} catch (const Failure&) {
  // Writing the new file meets the same fault, and names it.
}

// Nothing if this folder has lost its name.
inline std::optional<std::string> absolute_path(const std::string& path) {
  if (path.starts_with('/')) return path;
  std::array<char, PATH_MAX> here;
  if (getcwd(here.data(), here.size()) == nullptr) return std::nullopt;
  return fmt::format("{}/{}", here[1] == '\0' ? "" : here.data(), path);
}

inline bool all_may_write(int dir, const char* folder) {
  struct stat entry {};
  return fstatat(dir, folder, &entry, 0) != 0 || (entry.st_mode & S_IWOTH) != 0;
}

// A reader sees a whole report or none. In a folder that all may write, it is private.
class ReportFile {
 public:
  // Both throw a Failure. A write that fails leaves no report.
  ReportFile(std::string path, Format format, MissingFolders missing = MissingFolders::refuse)
      : path_(std::move(path)),
        absolute_(absolute_path(path_).value_or(path_)),
        format_(format),
        missing_(missing) {
    try {
      place_ = clear_place(path_, missing_);
    } catch (const Failure& failure) {
      fail(failure.what());
    }
    // Jobs on other machines, or in other PID namespaces, may write to the same folder.
    temporary_ = fmt::format(".cgleash-{}-{:x}.tmp", getpid(), std::llround(now().count() * 1e9));
  }

  void write(const Report& report) {
    constexpr Seconds patience{10};
    const bool last = report.verdict != Verdict::running;
    // A pipe or a device cannot be rewritten, so it gets only the last report.
    if (place_.is_stream && !last) return;
    const std::string text = render(report, format_);
    if (place_.is_stream) {
      if (!retry_for(patience, [this] { return place_.open_stream(); })) fail("nobody reads that pipe");
      if (!write_all(place_.stream.get(), text)) fail(reason());
      return;
    }
    const OwnRights rights;
    if (last) follow_path();
    if (replace(text)) return;
    // The report before this one is no longer true, and on a full disk its room may be enough.
    unlinkat(place_.folder.get(), place_.name.c_str(), 0);
    if (!replace(text)) fail(reason());
  }

  [[nodiscard]] bool exists() const {
    return !place_.is_stream && cgleash::exists(place_.folder.get(), place_.name);
  }

 private:
  // The job may have removed or renamed the report's folder, and made a new one.
  void follow_path() {
    struct stat named {};
    struct stat ours {};
    const std::string folder = absolute_.substr(0, absolute_.rfind('/') + 1);
    const bool found = stat(folder.c_str(), &named) == 0 && fstat(place_.folder.get(), &ours) == 0;
    if (found && named.st_dev == ours.st_dev && named.st_ino == ours.st_ino) return;
    try {
      Place fresh = find_place(absolute_, missing_);
      if (fresh.is_stream) return;
      unlinkat(place_.folder.get(), place_.name.c_str(), 0);
      place_ = std::move(fresh);
    } catch (const Failure&) {
      // The path cannot be trusted now, and the old place may still do.
    }
  }

  [[nodiscard]] bool replace(std::string_view text) const {
    const int folder = place_.folder.get();
    // The command line may hold a secret. In a shared history, any user can change a label's folder.
    const bool among_strangers =
        all_may_write(folder, ".") || (missing_ == MissingFolders::make && all_may_write(folder, ".."));
    Fd file = open_at(folder, temporary_, O_WRONLY | O_CREAT | O_EXCL, among_strangers ? 0600 : 0666);
    // A network file system may report a full disk only on close.
    if (file && write_all(file.get(), text) && close(file.release()) == 0 &&
        renameat(folder, temporary_.c_str(), folder, place_.name.c_str()) == 0) {
      return true;
    }
    const int error = errno;
    unlinkat(folder, temporary_.c_str(), 0);
    errno = error;
    return false;
  }

  [[noreturn]] void fail(std::string_view why) const {
    throw Failure("cannot write the report {}: {}. Name a {}writable folder that has room.", in_quotes(path_),
                  why, missing_ == MissingFolders::make ? "" : "file in a ");
  }

  std::string path_;
  std::string absolute_;
  Format format_;
  MissingFolders missing_;
  Place place_;
  std::string temporary_;  // One name for the run, so that whoever writes last also clears it away.
};

}  // namespace cgleash
