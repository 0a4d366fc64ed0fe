#include "cgleash/supervise/privileges.hpp"

#include <cap-ng.h>
#include <grp.h>
#include <linux/securebits.h>
#include <sys/prctl.h>
#include <unistd.h>

// libcap-ng calls these two only to look up groups, which we set ourselves. Linked statically, the real
// ones would bring in the name services, so the linker is told to use these instead.
extern "C" {
void* __wrap_getpwuid(uid_t /*uid*/) { return nullptr; }
int __wrap_initgroups(const char* /*user*/, gid_t /*group*/) { return -1; }
}

namespace cgleash {
namespace {

// The bounding set stays, so that setuid programs work for the job as they do for any user.
bool clear_capabilities() {
  capng_clear(CAPNG_SELECT_CAPS);
  return capng_apply(CAPNG_SELECT_CAPS) == 0 ||
         (capng_get_caps_process() == 0 && capng_have_permitted_capabilities() == CAPNG_NONE);
}

bool become(const Identity& user) {
  if (setgroups(user.groups.size(), user.groups.data()) != 0) return false;
  // Otherwise exec would give root everything back. capng_lock() would also set no_new_privs.
  if (user.uid == 0 && prctl(PR_SET_SECUREBITS, SECBIT_NOROOT | SECBIT_NOROOT_LOCKED) != 0) return false;
  if (setresgid(user.gid, user.gid, user.gid) != 0 || setresuid(user.uid, user.uid, user.uid) != 0) {
    return false;
  }
  return clear_capabilities();
}

}  // namespace

void refuse_setuid() {
  if (getuid() == geteuid() && getgid() == getegid()) return;
  throw Failure("it will not run setuid or setgid. Run \"chmod ug-s\" on it, and delegate a cgroup instead.");
}

bool drop_privileges(const Plan& plan) {
  if (plan.user ? !become(*plan.user) : geteuid() != 0 && !clear_capabilities()) return false;
  return !plan.no_new_privs || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

}  // namespace cgleash
