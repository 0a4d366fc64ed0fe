// The terminal, if there is one.
#pragma once

#include <string_view>

#include "report/text/layout.hpp"

namespace cgleash::report {

bool takes_escapes(int fd);

// For standard output.
Palette palette();

// One safe line on standard error.
void complain(std::string_view text);

// From now on nothing is said or shown, because standard error is a job's.
void keep_quiet();

// A count on the terminal's last line.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { erase(); }

  void show(std::string_view text);
  void erase();

 private:
  bool shown_ = false;
};

}  // namespace cgleash::report
