#include "launcher/output/timeline_file.hpp"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cgleash/text.hpp"
#include "launcher/sys/machine.hpp"

namespace cgleash {
namespace {

std::string header(TimelineWith with) {
  return fmt::format("seconds,need_bytes,cache_bytes,limit_bytes{}{}{}\n", with.cpu ? ",cpu_seconds" : "",
                     with.io ? ",read_bytes,written_bytes" : "", with.processes ? ",processes" : "");
}

std::string row(const TimelinePoint& point, TimelineWith with) {
  const auto field = [](std::optional<Bytes> size) { return size ? std::to_string(size->count) : ""; };
  std::string text = fmt::format("{:.3f},{},{},{}", point.at.count(), point.need.count, field(point.cache),
                                 field(point.limit));
  if (with.cpu) text += point.cpu ? fmt::format(",{:.3f}", point.cpu->count()) : ",";
  if (with.io) text += point.io ? fmt::format(",{},{}", point.io->read.count, point.io->written.count) : ",,";
  if (with.processes) text += point.tasks ? fmt::format(",{}", *point.tasks) : ",";
  return text + "\n";
}

constexpr TimelinePoint no_more{.at = Seconds(-1)};

}  // namespace

std::string Thinning::finish() {
  if (!open_) return {};
  const auto [highest, lowest, most_tasks, last] = *std::exchange(open_, std::nullopt);
  std::vector kept{highest};
  const auto keep = [&](const TimelinePoint& point) {
    const auto is_same = [&](const TimelinePoint& other) { return row(other, with_) == row(point, with_); };
    if (std::ranges::none_of(kept, is_same)) kept.push_back(point);
  };
  if (lowest.need != highest.need) keep(lowest);
  if (with_.processes) keep(most_tasks);
  if (with_.any()) keep(last);
  std::ranges::stable_sort(kept, {}, &TimelinePoint::at);
  std::string rows;
  for (const TimelinePoint& point : kept) rows += row(point, with_);
  return rows;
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
    if (alone) return rows + row(point, with_);
    open_ = Stretch{point, point, point, point};
    return rows;
  }
  if (!open_) open_ = Stretch{point, point, point, point};
  if (point.need > open_->highest.need) open_->highest = point;
  if (point.need <= open_->lowest.need) open_->lowest = point;
  if (point.tasks > open_->most_tasks.tasks) open_->most_tasks = point;
  open_->last = point;
  return {};
}

TimelineFile::TimelineFile(const std::string& path, TimelineWith with) : given_path_(path), with_(with) {
  const OwnRights rights;
  try {
    place_ = resolve_place(path);
  } catch (const Failure& failure) {
    fail(failure.what());
  }
  if (!place_.is_stream()) {
    // Opening the old file would follow a hard link to somebody else's.
    if (unlinkat(place_.folder.get(), place_.name.c_str(), 0) != 0 && errno != ENOENT) fail(reason());
    place_.stream = open_at(place_.folder.get(), place_.name, O_WRONLY | O_CREAT | O_EXCL | O_APPEND, 0666);
    if (!place_.stream) fail(reason());
    path_ = absolute_path(path);
  }
  if (place_.awaits_reader) return;
  append(header(with_));
  if (error_ != 0 && path_) unlinkat(place_.folder.get(), place_.name.c_str(), 0);
  if (error_ != 0) fail(reason(error_));
}

void TimelineFile::fail(std::string_view why) const {
  throw Failure("cannot write the timeline {}: {}. Name a file in a writable folder that has room.",
                in_quotes(given_path_), why);
}

void TimelineFile::append(std::string_view rows) {
  if (write_all(place_.stream.get(), rows)) {
    size_ += static_cast<off_t>(rows.size());
  } else {
    error_ = errno;
    if (path_ && ftruncate(place_.stream.get(), size_) != 0) place_.stream = Fd();
  }
}

// The writer's whole life. Returns why rows are missing, if any are.
std::string TimelineFile::write_rows() {
  points_.writer = Fd();
  if (place_.awaits_reader) {
    pollfd launcher_gone{points_.reader.get(), 0, 0};
    while (!place_.open_stream()) {
      if (poll(&launcher_gone, 1, 100) != 0) return {};
    }
    append(header(with_));
  }
  Thinning thinning(with_);
  for (TimelinePoint point;
       read(points_.reader.get(), &point, sizeof point) == sizeof point && point.at != no_more.at;) {
    append(thinning.add(point));
  }
  append(thinning.finish());
  if (struct stat file{}; path_ && fstat(place_.stream.get(), &file) == 0 && file.st_nlink == 0) {
    return "the file was removed";
  }
  return error_ == 0 ? "" : reason(error_);
}

void TimelineFile::start_writer(const std::vector<int>& not_its_own) {
  points_ = make_pipe();
  const auto work = [&] {
    setsid();  // To outlive a SIGKILL to the launcher's process group.
    close(STDERR_FILENO);
    for (const int fd : not_its_own) close(fd);
    return write_rows();
  };
  if (!points_.writer || fcntl(points_.writer.get(), F_SETFL, O_NONBLOCK) != 0 ||
      !writer_.start(Helper::As::child, work)) {
    throw Failure("cannot start the timeline's writer: {}. Check \"ulimit -a\" and the cgroup's pids.max.",
                  reason());
  }
  place_ = {};
  points_.reader = Fd();
}

void TimelineFile::add(const TimelinePoint& point) {
  if (write(points_.writer.get(), &point, sizeof point) != sizeof point) dropped_ = true;
}

std::optional<std::string> TimelineFile::finish() {
  constexpr Seconds patience{3};
  retry_for(patience,
            [this] { return write(points_.writer.get(), &no_more, sizeof no_more) > 0 || errno != EAGAIN; });
  auto why = writer_.wait(patience);
  if (!why) writer_.kill();
  if (!why || (why->empty() && dropped_)) why = "the file did not take them in time";
  if (why->empty()) return std::nullopt;
  return fmt::format("The timeline lacks rows that could not be written: {}.", *why);
}

}  // namespace cgleash
