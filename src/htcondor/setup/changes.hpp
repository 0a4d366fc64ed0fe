// Writing and removing the roll-out's files. Nothing that a person has written is lost.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cgleash::htcondor {

// How a file is to be. It may be so already.
struct Change {
  std::string path;
  std::optional<std::string> text;  // Without one, there is to be no such file.
  std::string purpose;
};

// With a first line that says who wrote it, and that shows a later edit.
std::string marked(std::string_view text);

// Whether the file is there, as cgleash-condor wrote it.
bool is_unedited(const std::string& path);

// Returns a line that says what was done, or would be, and nothing if the file is right. Throws a Failure.
std::optional<std::string> apply(const Change& change, bool is_dry_run);

// With the folders above it, which all may read. Throws a Failure.
void make_folder(const std::string& path, unsigned mode);

}  // namespace cgleash::htcondor
