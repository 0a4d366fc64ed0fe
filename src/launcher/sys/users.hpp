// Users by name and by number. A static program cannot load the C library's name services.
#pragma once

#include "cgleash/plan.hpp"

namespace cgleash {

// Asks id(1), which sees LDAP and the like.
std::optional<Identity> look_up_user(const std::string& name);

// From /etc/passwd; else, for ourselves, $USER or $LOGNAME; else from id(1); else the number.
std::string user_name(uid_t uid);

// The user who started us.
uid_t own_uid();

// Throws a Failure if this program is setuid or setgid.
void refuse_setuid();

}  // namespace cgleash
