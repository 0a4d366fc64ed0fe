// The lessons in the files and folders that the user named. Of a --history folder, it reads no more than the
// advice can use, so a long history costs little.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "inspect/advise/experience.hpp"

namespace cgleash::inspect {

class ExperienceReader {
 public:
  // Reads the history of this label, or of all. It names what is damaged on standard error, and goes on.
  ExperienceReader(const std::vector<std::string>& paths, const std::optional<std::string>& label);

  // Adds the few newest runs of each label that was passed over.
  void glance_at_other_labels();

  [[nodiscard]] const Experience& experience() const { return experience_; }

 private:
  void read_whole(const std::vector<std::string>& paths);
  void read_newest(const std::string& folder, std::size_t successes);

  Experience experience_;
  std::vector<std::string> passed_over_;
};

// The label as a report has it, where bytes that are not UTF-8 are replaced.
std::string as_reported(const std::string& label);

}  // namespace cgleash::inspect
