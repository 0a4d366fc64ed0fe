#include "launcher/sys/users.hpp"

#include <sys/auxv.h>

#include "cgleash/files.hpp"
#include "cgleash/text.hpp"
#include "launcher/sys/tool.hpp"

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
  const std::string users = read_record(AT_FDCWD, "/etc/passwd").value_or("");
  for (const auto line : split(users, "\n")) {
    // A line is "NAME:PASSWORD:UID:...", and the password may be empty.
    const auto rest = line.substr(line.find(':', line.find(':') + 1) + 1);
    if (rest.starts_with(fmt::format("{}:", uid))) return std::string(line.substr(0, line.find(':')));
  }
  for (const char* variable : {"USER", "LOGNAME"}) {
    const char* name = uid == own_uid() ? getenv(variable) : nullptr;
    if (name != nullptr && *name != '\0') return name;
  }
  const auto asked = run_tool({"id", "-nu", "--", std::to_string(uid)}, {});
  return asked.succeeded && !asked.output.empty() ? asked.output : std::to_string(uid);
}

uid_t own_uid() { return static_cast<uid_t>(getauxval(AT_UID)); }

void refuse_setuid() {
  if (getauxval(AT_UID) == getauxval(AT_EUID) && getauxval(AT_GID) == getauxval(AT_EGID)) return;
  throw Failure("it will not run setuid or setgid. Run \"chmod ug-s\" on it, and delegate a cgroup instead.");
}

}  // namespace cgleash
