#include "htcondor/setup/changes.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "cgleash/history.hpp"
#include "launcher/system/hierarchy.hpp"

namespace cgleash::htcondor {
namespace {

[[noreturn]] void fail(std::string_view verb, const std::string& path) {
  const char* fix = errno == EACCES ? " Run this as the user who runs HTCondor, which is usually root." : "";
  throw Failure("cannot {} {}: {}.{}", verb, in_quotes(path), reason(), fix);
}

// Neither HTCondor nor cgleash reads a file whose name ends so.
std::string spare_name(std::string path) {
  while (exists(AT_FDCWD, path)) path += '~';
  return path;
}

// A starter may read it at any moment, so it appears whole.
void write_whole(const std::string& path, const std::string& text) {
  constexpr mode_t readable = 0644;
  make_folder(parent_of(path), ACCESSPERMS & ~(S_IWGRP | S_IWOTH));
  const std::string temporary = fmt::format("{}/.cgleash-{}~", parent_of(path), getpid());
  Fd file = open_at(AT_FDCWD, temporary, O_WRONLY | O_CREAT | O_EXCL, readable);
  if (file && fchmod(file.get(), readable) == 0 && write_all(file.get(), text) &&
      close(file.release()) == 0 && rename(temporary.c_str(), path.c_str()) == 0) {
    return;
  }
  const int error = errno;
  unlink(temporary.c_str());
  errno = error;
  fail("write", path);
}

}  // namespace

std::string marked(std::string_view text) {
  return fmt::format("# Written by cgleash-condor ({:016x}). Put your own settings in another file.\n{}",
                     checksum(text), text);
}

bool is_unedited(const std::string& path) {
  const std::string text = read_file(AT_FDCWD, path).value_or("");
  return text == marked(text.substr(text.find('\n') + 1));
}

void make_folder(const std::string& path, unsigned mode) {
  if (exists(AT_FDCWD, path)) return;
  if (const std::string above = parent_of(path); above != path) {
    make_folder(above, ACCESSPERMS & ~(S_IWGRP | S_IWOTH));
  }
  if (mkdir(path.c_str(), mode) != 0 || chmod(path.c_str(), mode) != 0) fail("make the folder", path);
}

std::optional<std::string> apply(const Change& change, bool is_dry_run) {
  const auto& [path, text, purpose] = change;
  const bool is_there = exists(AT_FDCWD, path);
  if (text ? read_file(AT_FDCWD, path) == marked(*text) : !is_there) return std::nullopt;
  const auto spare = is_there && !is_unedited(path) ? std::optional(spare_name(path)) : std::nullopt;
  if (!is_dry_run) {
    if (spare && link(path.c_str(), spare->c_str()) != 0) fail("keep a copy of", path);
    if (text) write_whole(path, marked(*text));
    if (!text && unlink(path.c_str()) != 0) fail("remove", path);
  }
  const char* verb =
      text ? (is_dry_run ? "would write" : "wrote") : (is_dry_run ? "would remove" : "removed");
  return fmt::format(
      "{} {}{}{}", verb, printable(path), purpose.empty() ? "" : ": " + purpose,
      spare ? fmt::format(" (it was not written by cgleash-condor, and is kept as {})", printable(*spare))
            : "");
}

}  // namespace cgleash::htcondor
