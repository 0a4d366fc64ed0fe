#include "sys/users.hpp"

#include <pwd.h>
#include <sys/auxv.h>

#include <cstdio>
#include <cstdlib>
#include <memory>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "sys/tool.hpp"

namespace cgleash {

std::optional<Identity> look_up_user(const std::string& name) {
  const auto uid = to_integer(run_tool({"id", "-u", "--", name}, {}).output);
  const auto groups = run_tool({"id", "-G", "--", name}, {});
  if (!uid || !groups.succeeded) return std::nullopt;
  Identity identity{.uid = static_cast<uid_t>(*uid)};
  for (const auto word : split(groups.output)) {
    const auto gid = to_integer(word);
    if (!gid) return std::nullopt;
    identity.groups.push_back(static_cast<gid_t>(*gid));
  }
  if (identity.groups.empty()) return std::nullopt;
  // id(1) prints the primary group first.
  identity.gid = identity.groups.front();
  return identity;
}

std::string user_name(uid_t uid) {
  const auto close = [](FILE* file) { fclose(file); };
  if (const std::unique_ptr<FILE, decltype(close)> file{fopen("/etc/passwd", "re"), close}) {
    while (const passwd* entry = fgetpwent(file.get())) {
      if (entry->pw_uid == uid) return entry->pw_name;
    }
  }
  const char* name = uid == own_uid() ? getenv("USER") : nullptr;
  return name != nullptr ? name : std::to_string(uid);
}

uid_t own_uid() { return static_cast<uid_t>(getauxval(AT_UID)); }

void refuse_setuid() {
  if (getauxval(AT_UID) == getauxval(AT_EUID) && getauxval(AT_GID) == getauxval(AT_EGID)) return;
  throw Failure("it will not run setuid or setgid. Run \"chmod ug-s\" on it, and delegate a cgroup instead.");
}

}  // namespace cgleash
