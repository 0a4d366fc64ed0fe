#include "report/report_file.hpp"

#include <unistd.h>

#include <cstdio>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "report/render.hpp"
#include "sys/machine.hpp"

namespace cgleash {

ReportFile::ReportFile(std::string path, Format format) : path_(std::move(path)), format_(format) {
  try {
    place_ = resolve_place(path_);
  } catch (const Failure& failure) {
    fail(failure.what());
  }
  if (is_stream()) return;
  if (unlinkat(place_.folder.get(), place_.name.c_str(), 0) != 0 && errno != ENOENT) fail(reason());
  // Jobs on other machines, or in other PID namespaces, may write to the same folder.
  temporary_ = fmt::format(".cgleash-{}-{:x}.tmp", getpid(), static_cast<std::int64_t>(now().count() * 1e9));
}

void ReportFile::fail(std::string_view why) const {
  throw Failure("cannot write the report {}: {}. Name a file in a writable folder that has room.",
                in_quotes(path_), why);
}

bool ReportFile::replace(std::string_view text) const {
  const int folder = place_.folder.get();
  Fd file = open_at(folder, temporary_, O_WRONLY | O_CREAT | O_EXCL, 0666);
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

void ReportFile::write(const Report& report) const {
  // A pipe or a device cannot be rewritten, so it gets only the last report.
  if (is_stream() && report.verdict == Verdict::running) return;
  const std::string text = render(report, format_);
  if (is_stream() ? write_all(place_.stream.get(), text) : replace(text)) return;
  if (is_stream()) fail(reason());
  // The report before this one is no longer true, and on a full disk its room may be enough.
  unlinkat(place_.folder.get(), place_.name.c_str(), 0);
  if (!replace(text)) fail(reason());
}

}  // namespace cgleash
