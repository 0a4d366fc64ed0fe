#include "cgleash/privileges.hpp"

#include <cap-ng.h>
#include <grp.h>
#include <linux/securebits.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

#include "cgleash/text.hpp"

namespace cgleash {
namespace {

// The library remembers a PID, and does not notice a child that clone3 has made. 0 is always this process.
capng_results_t read_capabilities() {
  capng_setpid(0);
  return capng_get_caps_process() == 0 ? capng_have_capabilities(CAPNG_SELECT_CAPS) : CAPNG_FAIL;
}

// The bounding set stays, so that setuid programs work for the job as they do for any user.
bool clear_capabilities() {
  capng_setpid(0);
  capng_clear(CAPNG_SELECT_CAPS);
  // A seccomp filter may forbid that, which does no harm if there is nothing to clear.
  return capng_apply(CAPNG_SELECT_CAPS) == 0 || read_capabilities() == CAPNG_NONE;
}

bool become(const Identity& user) {
  // Without the secure bits, exec would give root everything back. capng_lock() would set no_new_privs too.
  return setgroups(user.groups.size(), user.groups.data()) == 0 &&
         (user.uid != 0 || prctl(PR_SET_SECUREBITS, SECBIT_NOROOT | SECBIT_NOROOT_LOCKED) == 0) &&
         setresgid(user.gid, user.gid, user.gid) == 0 && setresuid(user.uid, user.uid, user.uid) == 0;
}

}  // namespace

uid_t own_uid() { return static_cast<uid_t>(getauxval(AT_UID)); }

void refuse_setuid() {
  if (getauxval(AT_UID) == getauxval(AT_EUID) && getauxval(AT_GID) == getauxval(AT_EGID)) return;
  throw Failure("it will not run setuid or setgid. Run \"chmod ug-s\" on it, and delegate a cgroup instead.");
}

OwnRights::OwnRights() {
  static const bool were_lent = own_uid() != 0 && read_capabilities() > CAPNG_NONE;
  if (!were_lent || read_capabilities() == CAPNG_NONE) return;
  lent_ = capng_save_state();
  for (unsigned one = 0; capng_update(CAPNG_DROP, CAPNG_EFFECTIVE, one) == 0;) ++one;
  if (capng_apply(CAPNG_SELECT_CAPS) == 0) return;
  throw Failure("cannot set its capabilities aside: {}. Run a copy that has none.", reason());
}

OwnRights::~OwnRights() {
  if (lent_ == nullptr) return;
  capng_restore_state(&lent_);
  capng_apply(CAPNG_SELECT_CAPS);
}

bool drop_privileges(const std::optional<Identity>& user, bool no_new_privs) {
  if (user && !become(*user)) return false;
  if ((user || own_uid() != 0) && !clear_capabilities()) return false;
  return !no_new_privs || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

}  // namespace cgleash
