#include "report/timeline_file.hpp"

#include <unistd.h>

#include <climits>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "sys/place.hpp"

namespace cgleash {
namespace {

std::string row(const TimelinePoint& point) {
  const auto field = [](std::optional<Bytes> size) { return size ? std::to_string(size->count) : ""; };
  return fmt::format("{:.3f},{},{},{}\n", point.at.count(), point.need.count, field(point.cache),
                     field(point.limit));
}

std::optional<std::string> absolute(const std::string& path) {
  if (path.starts_with('/')) return path;
  std::array<char, PATH_MAX> here;
  if (getcwd(here.data(), here.size()) == nullptr) return std::nullopt;
  return fmt::format("{}/{}", here[1] == '\0' ? "" : here.data(), path);
}

}  // namespace

std::string Thinning::finish() {
  if (!open_) return {};
  auto [first, second] = *std::exchange(open_, std::nullopt);
  if (first.need == second.need) return row(first);
  if (second.at < first.at) std::swap(first, second);
  return row(first) + row(second);
}

std::string Thinning::add(const TimelinePoint& point) {
  if (point.at >= ends_) {
    constexpr Seconds shortest_stretch{0.05};
    constexpr double stretches_per_age = 800;  // This keeps a week under 1 MB.
    const Seconds width = std::max(shortest_stretch, point.at / stretches_per_age);
    // While samples are rarer than stretches, each is written at once.
    const bool alone = point.at >= ends_ + width || ends_ == Seconds{};
    std::string rows = finish();
    ends_ = point.at + width;
    if (alone) return rows + row(point);
    open_ = Stretch{point, point};
    return rows;
  }
  if (!open_) open_ = Stretch{point, point};
  if (point.need > open_->highest.need) open_->highest = point;
  if (point.need <= open_->lowest.need) open_->lowest = point;
  return {};
}

TimelineFile::TimelineFile(const std::string& path) {
  try {
    Place place = resolve_place(path);
    file_ = std::move(place.stream);
    if (!file_) {
      // Opening the old file would follow a hard link to somebody else's.
      unlinkat(place.folder.get(), place.name.c_str(), 0);
      file_ = open_at(place.folder.get(), place.name, O_WRONLY | O_CREAT | O_EXCL | O_APPEND, 0666);
      if (!file_) throw Failure("{}", reason());
      path_ = absolute(path);
    }
    append("seconds,need_bytes,cache_bytes,limit_bytes\n");
    if (error_ != 0 && place.folder) unlinkat(place.folder.get(), place.name.c_str(), 0);
    if (error_ != 0) throw Failure("{}", reason(error_));
  } catch (const Failure& failure) {
    throw Failure("cannot write the timeline {}: {}. Name a file in a writable folder that has room.",
                  in_quotes(path), failure.what());
  }
}

void TimelineFile::append(std::string_view rows) {
  if (rows.empty()) return;
  // A reader that has stopped must not keep us from watching the job.
  if (!path_ && !is_writable_now(file_.get())) {
    error_ = EAGAIN;
  } else if (write_all(file_.get(), rows)) {
    size_ += static_cast<off_t>(rows.size());
  } else {
    error_ = errno;
    if (path_ && ftruncate(file_.get(), size_) != 0) file_ = Fd();
  }
}

std::optional<std::string> TimelineFile::finish() {
  append(thinning_.finish());
  if (error_ == 0) return std::nullopt;
  return fmt::format("The timeline lacks rows that could not be written: {}.", reason(error_));
}

}  // namespace cgleash
