#include "launcher/sys/place.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <list>

#include "cgleash/text.hpp"
#include "launcher/sys/users.hpp"

namespace cgleash {
namespace {

std::optional<int> named_descriptor(std::string_view path) {
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  for (const std::string_view prefix : {"/dev/fd/", "/proc/self/fd/"}) {
    if (!path.starts_with(prefix)) continue;
    if (const auto number = to_integer(path.substr(prefix.size()))) return static_cast<int>(*number);
  }
  return std::nullopt;
}

Fd checked(Fd fd) {
  if (!fd) throw Failure("{}", reason());
  return fd;
}

Place own_descriptor(int fd) { return {.stream = checked(Fd(fcntl(fd, F_DUPFD_CLOEXEC, 3)))}; }

// Root trusts only what no other user could have put there. Other users apply the kernel's rule for /tmp.
bool is_trusted(const struct stat& entry, int folder) {
  struct stat holder {};
  if (fstat(folder, &holder) != 0) return false;
  const bool open_to_all = (holder.st_mode & S_IWOTH) != 0;
  if (own_uid() != 0) return !open_to_all || entry.st_uid == own_uid() || entry.st_uid == holder.st_uid;
  const bool others_rename = (holder.st_mode & (S_IWGRP | S_IWOTH)) != 0 && (holder.st_mode & S_ISVTX) == 0;
  return entry.st_uid == 0 && holder.st_uid == 0 && !others_rename;
}

std::string link_target(int folder, const std::string& name) {
  std::array<char, PATH_MAX> target;
  const auto length = readlinkat(folder, name.c_str(), target.data(), target.size());
  if (length <= 0) throw Failure("{}", reason());
  return {target.data(), static_cast<std::size_t>(length)};
}

class Walk {
 public:
  explicit Walk(MissingFolders missing) : missing_(missing) {}

  // It opens no pipe or device.
  Place finish(const std::string& path) {
    if (const auto fd = named_descriptor(path)) return own_descriptor(*fd);
    if (path.empty()) throw Failure("the name is empty");
    enter(path);
    while (true) {
      std::string name = std::move(ahead_.front());
      ahead_.pop_front();
      struct stat entry {};
      if (!ahead_.empty()) {
        descend(name);
      } else if (fstatat(folder_.get(), name.c_str(), &entry, AT_SYMLINK_NOFOLLOW) != 0) {
        if (errno != ENOENT) throw Failure("{}", reason());
        return file(std::move(name));
      } else if (S_ISDIR(entry.st_mode)) {
        throw Failure("it is a folder");
      } else if (S_ISREG(entry.st_mode) || !is_trusted(entry, folder_.get())) {
        return file(std::move(name));
      } else if (S_ISLNK(entry.st_mode)) {
        const std::string target = link_target(folder_.get(), name);
        if (const auto fd = named_descriptor(target)) return own_descriptor(*fd);
        enter(target);
      } else {
        is_pipe_ = S_ISFIFO(entry.st_mode);
        return {.folder = std::move(folder_), .name = std::move(name), .awaits_reader = true};
      }
    }
  }

  [[nodiscard]] bool found_pipe() const { return is_pipe_; }

 private:
  Place file(std::string name) { return {std::move(folder_), std::move(name), {}}; }

  void enter(const std::string& path) {
    constexpr int most_links = 40;
    if (++links_ > most_links) throw Failure("{}", reason(ELOOP));
    if (path.ends_with('/')) ahead_.emplace_front(".");
    const auto names = split(path, "/");
    ahead_.insert(ahead_.begin(), names.begin(), names.end());
    const bool absolute = path.starts_with('/');
    if (absolute || !folder_) {
      folder_ = checked(open_at(AT_FDCWD, absolute ? "/" : ".", O_PATH | O_DIRECTORY));
    }
  }

  // Many jobs may make the same folder at once, so it has its mode from the start.
  void make_folder(const std::string& name) {
    struct stat above {};
    const bool inherits = ahead_.size() == 1 && fstat(folder_.get(), &above) == 0;
    const mode_t mask = umask(0);
    const int made = mkdirat(folder_.get(), name.c_str(),
                             inherits ? (above.st_mode & ALLPERMS) | S_IRWXU : ACCESSPERMS & ~mask);
    umask(mask);
    if (made != 0 && errno != EEXIST) throw Failure("{}", reason());
  }

  void descend(const std::string& name) {
    if (missing_ == MissingFolders::make && !exists(folder_.get(), name) && errno == ENOENT) {
      make_folder(name);
    }
    if (Fd next = open_at(folder_.get(), name, O_PATH | O_DIRECTORY | O_NOFOLLOW)) {
      folder_ = std::move(next);
      return;
    }
    const int error = errno;
    struct stat entry {};
    if (error == ENOENT) throw Failure("the folder {} does not exist", in_quotes(name));
    if (fstatat(folder_.get(), name.c_str(), &entry, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISLNK(entry.st_mode)) {
      throw Failure("{}", reason(error));
    }
    if (!is_trusted(entry, folder_.get())) {
      throw Failure("{} is a link that another user could have planted", in_quotes(name));
    }
    enter(link_target(folder_.get(), name));
  }

  MissingFolders missing_;
  Fd folder_;
  std::list<std::string> ahead_;
  int links_ = 0;
  bool is_pipe_ = false;
};

}  // namespace

bool Place::open_stream() {
  if (stream) return true;
  const OwnRights rights;
  stream = open_at(folder.get(), name, O_WRONLY | O_NONBLOCK | O_NOFOLLOW);
  return stream && fcntl(stream.get(), F_SETFL, O_APPEND) == 0;
}

std::optional<std::string> absolute_path(const std::string& path) {
  if (path.starts_with('/')) return path;
  std::array<char, PATH_MAX> here;
  if (getcwd(here.data(), here.size()) == nullptr) return std::nullopt;
  return fmt::format("{}/{}", here[1] == '\0' ? "" : here.data(), path);
}

Place resolve_place(const std::string& path, MissingFolders missing) {
  const OwnRights rights;
  Walk walk(missing);
  Place place = walk.finish(path);
  if (place.awaits_reader) place.awaits_reader = !place.open_stream();
  if (place.awaits_reader && (errno != ENXIO || !walk.found_pipe())) throw Failure("{}", reason());
  return place;
}

void remove_old_file(const std::string& path) {
  try {
    const OwnRights rights;
    const Place place = Walk(MissingFolders::refuse).finish(path);
    if (!place.is_stream()) unlinkat(place.folder.get(), place.name.c_str(), 0);
  } catch (const Failure&) {
    // Writing the new file meets the same fault, and names it.
  }
}

}  // namespace cgleash
