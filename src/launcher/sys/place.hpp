// Resolving the path of a file that is to be written, without following links that others planted.
#pragma once

#include <string>

#include "cgleash/files.hpp"

namespace cgleash {

struct Place {
  Fd folder;
  std::string name;
  Fd stream;  // Set instead for a device, a pipe or one of our descriptors: these cannot be replaced.
  bool awaits_reader = false;  // It is a named pipe that cannot be opened yet.

  [[nodiscard]] bool is_stream() const { return stream || awaits_reader; }

  // Never waits. False, with errno set, if there is no stream yet.
  bool open_stream();
};

// Nothing if the current folder has no name any more.
std::optional<std::string> absolute_path(const std::string& path);

// The file's own folder is made with the mode of the one above it, so that the same users share both.
enum class MissingFolders { refuse, make };

// Throws a Failure that gives only the reason. An untrusted link in the last place is not followed, so
// that replacing the file removes it; one among the folders is refused.
Place resolve_place(const std::string& path, MissingFolders missing = MissingFolders::refuse);

// Removes the file that a new one at this path would replace, if it can.
void remove_old_file(const std::string& path);

}  // namespace cgleash
