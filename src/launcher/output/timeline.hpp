// Memory over time, and whatever else was asked for, as CSV.
#pragma once

#include <poll.h>

#include "launcher/judge/evidence.hpp"
#include "launcher/output/files.hpp"

namespace cgleash {

// Keeps the highest and the lowest point of each stretch of time. A stretch is a fixed share of the job's
// age, so the rows grow only with its logarithm, and none is ever rewritten.
class Thinning {
 public:
  explicit Thinning(TimelineWith with = {}) : with_(with) {}

  [[nodiscard]] std::string header() const {
    return fmt::format("seconds,need_bytes,cache_bytes,limit_bytes{}{}{}\n", with_.cpu ? ",cpu_seconds" : "",
                       with_.io ? ",read_bytes,written_bytes" : "", with_.processes ? ",processes" : "");
  }

  // Both return the rows that are complete.
  std::string add(const TimelinePoint& point) {
    constexpr Seconds shortest_stretch{0.05};
    constexpr double stretches_per_age = 800;  // This keeps a week under 1 MB.
    std::string rows;
    if (point.at >= ends_) {
      const Seconds width = std::max(shortest_stretch, point.at / stretches_per_age);
      // While samples are rarer than stretches, each is written at once.
      const bool alone = point.at >= ends_ + width || ends_ == Seconds{};
      rows = finish();
      ends_ = point.at + width;
      if (alone) return rows + row(point);
    }
    if (!open_) open_ = Stretch{point, point, point, point};
    if (point.need > open_->highest.need) open_->highest = point;
    if (point.need <= open_->lowest.need) open_->lowest = point;
    if (point.tasks > open_->most_tasks.tasks) open_->most_tasks = point;
    open_->last = point;
    return rows;
  }

  std::string finish() {
    if (!open_) return {};
    const auto [highest, lowest, most_tasks, last] = *std::exchange(open_, std::nullopt);
    std::vector kept{highest};
    const auto keep = [&](const TimelinePoint& point) {
      const auto is_same = [&](const TimelinePoint& other) { return row(other) == row(point); };
      if (std::ranges::none_of(kept, is_same)) kept.push_back(point);
    };
    if (lowest.need != highest.need) keep(lowest);
    if (with_.processes) keep(most_tasks);
    if (with_.any()) keep(last);
    std::ranges::stable_sort(kept, {}, &TimelinePoint::at);
    std::string rows;
    for (const TimelinePoint& point : kept) rows += row(point);
    return rows;
  }

 private:
  struct Stretch {
    TimelinePoint highest;
    TimelinePoint lowest;
    TimelinePoint most_tasks;
    TimelinePoint last;  // It has the totals.
  };

  [[nodiscard]] std::string row(const TimelinePoint& point) const {
    const auto field = [](std::optional<Bytes> size) { return size ? std::to_string(size->count) : ""; };
    std::string text = fmt::format("{:.3f},{},{},{}", point.at.count(), point.need.count, field(point.cache),
                                   field(point.limit));
    if (with_.cpu) text += point.cpu ? fmt::format(",{:.3f}", point.cpu->count()) : ",";
    if (with_.io && point.io) text += fmt::format(",{},{}", point.io->read.count, point.io->written.count);
    if (with_.io && !point.io) text += ",,";
    if (with_.processes) text += point.tasks ? fmt::format(",{}", *point.tasks) : ",";
    return text + "\n";
  }

  TimelineWith with_;
  std::optional<Stretch> open_;
  Seconds ends_{};
};

class TimelineFile {
 public:
  std::optional<std::string> path;  // Absolute. Nothing for a pipe or a device.

  // Throws a Failure.
  TimelineFile(const std::string& given, TimelineWith with) try
      : place_(clear_place(given)), thinning_(with) {
    const OwnRights rights;
    if (!place_.is_stream) {
      place_.stream = open_at(place_.folder.get(), place_.name, O_WRONLY | O_CREAT | O_EXCL | O_APPEND, 0666);
      if (!place_.stream) fail_by();
      path = absolute_path(given);
    }
    if (place_.stream) append(thinning_.header());
    if (error_ != 0 && path) unlinkat(place_.folder.get(), place_.name.c_str(), 0);
    if (error_ != 0) fail_by(error_);
  } catch (const Failure& failure) {
    throw Failure("cannot write the timeline {}: {}. Name a file in a writable folder that has room.",
                  in_quotes(given), failure.what());
  }

  void close() { place_ = {}; }

  // For a named pipe. False if the launcher's end of `pipe` closes first.
  bool wait_for_reader(int pipe) {
    if (place_.stream) return true;
    for (pollfd closed{pipe, 0, 0}; !place_.open_stream();) {
      if (poll(&closed, 1, 100) != 0) return false;
    }
    append(thinning_.header());
    return true;
  }

  void add(const TimelinePoint& point) { append(thinning_.add(point)); }

  // Returns why rows are missing, if any are.
  std::string finish() {
    append(thinning_.finish());
    struct stat file {};
    if (path && fstat(place_.stream.get(), &file) == 0 && file.st_nlink == 0) return "the file was removed";
    return error_ == 0 ? "" : reason(error_);
  }

 private:
  void append(std::string_view rows) {
    if (write_all(place_.stream.get(), rows)) {
      size_ += static_cast<off_t>(rows.size());
    } else {
      error_ = errno;
      if (path && ftruncate(place_.stream.get(), size_) != 0) place_.stream = Fd();
    }
  }

  Place place_;
  Thinning thinning_;
  off_t size_ = 0;
  int error_ = 0;
};

}  // namespace cgleash
