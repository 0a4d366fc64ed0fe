#include "report/text/console.hpp"

#include <unistd.h>

#include <cstdlib>

#include "cgleash/files.hpp"
#include "cgleash/text.hpp"

namespace cgleash::report {
namespace {

bool is_quiet = false;

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

bool takes_escapes(int fd) { return isatty(fd) == 1 && environment("TERM") != "dumb"; }

Palette palette() { return {takes_escapes(STDOUT_FILENO) && environment("NO_COLOR").empty()}; }

void complain(std::string_view text) {
  if (!is_quiet) write_all(STDERR_FILENO, "cgleash-report: " + printable(text) + "\n");
}

void keep_quiet() { is_quiet = true; }

void Progress::show(std::string_view text) {
  erase();
  shown_ = !is_quiet && takes_escapes(STDERR_FILENO) && write_all(STDERR_FILENO, "\r" + std::string(text));
}

void Progress::erase() {
  if (std::exchange(shown_, false)) write_all(STDERR_FILENO, "\r\033[K");
}

}  // namespace cgleash::report
