#include "launcher/output/report_file.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "cgleash/text.hpp"
#include "launcher/output/render.hpp"
#include "launcher/sys/machine.hpp"

namespace cgleash {
namespace {

bool all_may_write(int dir, const char* folder) {
  struct stat entry {};
  return fstatat(dir, folder, &entry, 0) != 0 || (entry.st_mode & S_IWOTH) != 0;
}

}  // namespace

ReportFile::ReportFile(std::string path, Format format, MissingFolders missing)
    : path_(std::move(path)), format_(format), missing_(missing) {
  const OwnRights rights;
  try {
    place_ = resolve_place(path_, missing_);
  } catch (const Failure& failure) {
    fail(failure.what());
  }
  if (place_.is_stream()) return;
  absolute_ = absolute_path(path_).value_or(path_);
  if (unlinkat(place_.folder.get(), place_.name.c_str(), 0) != 0 && errno != ENOENT) fail(reason());
  // Jobs on other machines, or in other PID namespaces, may write to the same folder.
  temporary_ = fmt::format(".cgleash-{}-{:x}.tmp", getpid(), static_cast<std::int64_t>(now().count() * 1e9));
}

void ReportFile::fail(std::string_view why) const {
  throw Failure("cannot write the report {}: {}. Name a {}writable folder that has room.", in_quotes(path_),
                why, missing_ == MissingFolders::make ? "" : "file in a ");
}

bool ReportFile::replace(std::string_view text) const {
  const int folder = place_.folder.get();
  // The command line may hold a secret. A history counts too, since a label's folder is any user's to change.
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

void ReportFile::write_stream(std::string_view text) {
  constexpr Seconds time_to_find_reader{10};
  if (!retry_for(time_to_find_reader, [this] { return place_.open_stream(); })) {
    fail("nobody reads that pipe");
  }
  if (!write_all(place_.stream.get(), text)) fail(reason());
}

// The job may have removed or renamed the report's folder, and made a new one.
void ReportFile::follow_path() {
  struct stat named {};
  struct stat ours {};
  const std::string folder = absolute_.substr(0, absolute_.rfind('/') + 1);
  const bool found = stat(folder.c_str(), &named) == 0 && fstat(place_.folder.get(), &ours) == 0;
  if (found && named.st_dev == ours.st_dev && named.st_ino == ours.st_ino) return;
  try {
    Place fresh = resolve_place(absolute_, missing_);
    if (fresh.is_stream()) return;
    unlinkat(place_.folder.get(), place_.name.c_str(), 0);
    place_ = std::move(fresh);
  } catch (const Failure&) {
    // The path cannot be trusted now, and the old place may still do.
  }
}

void ReportFile::write(const Report& report) {
  const bool last = report.verdict != Verdict::running;
  // A pipe or a device cannot be rewritten, so it gets only the last report.
  if (place_.is_stream() && !last) return;
  const std::string text = render(report, format_);
  if (place_.is_stream()) return write_stream(text);
  const OwnRights rights;
  if (last) follow_path();
  if (replace(text)) return;
  // The report before this one is no longer true, and on a full disk its room may be enough.
  unlinkat(place_.folder.get(), place_.name.c_str(), 0);
  if (!replace(text)) fail(reason());
}

}  // namespace cgleash
