// What in the site's config would clash with the roll-out.
#pragma once

#include "htcondor/setup/stages.hpp"

namespace cgleash::htcondor {

struct Finding {
  enum class Kind {
    note,     // The roll-out takes care of it.
    warning,  // It goes ahead, but a part of it will not work as the manual says.
    fault,    // It is refused until this is mended.
  };
  Kind kind;
  std::string text;
};

// For a roll-out to this stage, which is not `none`.
std::vector<Finding> find_clashes(Stage stage, const Host& host);

}  // namespace cgleash::htcondor
