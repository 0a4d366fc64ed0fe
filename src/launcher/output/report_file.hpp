// The report's file. A reader sees a whole report or none. In a folder that all may write, it is private.
#pragma once

#include "cgleash/plan.hpp"
#include "cgleash/report.hpp"
#include "launcher/sys/place.hpp"

namespace cgleash {

class ReportFile {
 public:
  // Removes an earlier run's report. Throws a Failure.
  ReportFile(std::string path, Format format, MissingFolders missing = MissingFolders::refuse);

  [[nodiscard]] bool exists() const {
    return !place_.is_stream() && cgleash::exists(place_.folder.get(), place_.name);
  }

  // Throws a Failure, and then leaves no report.
  void write(const Report& report);

 private:
  void write_stream(std::string_view text);
  void follow_path();
  [[nodiscard]] bool replace(std::string_view text) const;
  [[noreturn]] void fail(std::string_view why) const;

  std::string path_;
  std::string absolute_;
  Format format_;
  MissingFolders missing_;
  Place place_;
  std::string temporary_;  // One name for the run, so that whoever writes last also clears it away.
};

}  // namespace cgleash
