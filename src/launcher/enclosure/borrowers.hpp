// How launchers tell each other of their loans: by an attribute on the job's cgroup, which anyone can read
// and which goes with the cgroup. A kernel before 5.7 has no such attributes. There each launcher believes
// that its job is the only borrower, so more may be recalled than need be.
#pragma once

#include "launcher/enclosure/cgroup.hpp"

namespace cgleash {

void mark_borrower(Cgroup& job, Bytes limit, LoanState state);

// All that can be seen, but for the job in `own`.
std::vector<Borrower> find_borrowers(const Hierarchy& hierarchy, const std::string& own);

}  // namespace cgleash
