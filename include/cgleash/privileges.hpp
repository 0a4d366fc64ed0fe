// Whose rights the launcher and the job have.
#pragma once

#include "cgleash/plan.hpp"

namespace cgleash {

uid_t own_uid();       // The user who started us.
void refuse_setuid();  // Throws a Failure if this program is setuid or setgid.

// A launcher may be lent capabilities for cgroups. While one of these exists they are set aside, so that the
// kernel checks each use of a file against the user's own rights. Root keeps its own. Throws a Failure.
class OwnRights {
 public:
  OwnRights();
  OwnRights(const OwnRights&) = delete;
  ~OwnRights();

 private:
  void* lent_ = nullptr;
};

// For the job's process. False, with errno set, if that fails.
bool drop_privileges(const std::optional<Identity>& user, bool no_new_privs);

}  // namespace cgleash
