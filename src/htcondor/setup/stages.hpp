// The files that each stage of the roll-out has.
#pragma once

#include "htcondor/setup/host.hpp"

namespace cgleash::htcondor {

enum class Stage { none, trial, enforce };

// In an order in which no job that starts meanwhile is harmed.
std::vector<Change> files_of(Stage stage, const Host& host);

// The site's programs, which ours are to run in their turn. A command with arguments is none.
std::optional<std::string> wrapper_to_chain(const Host& host);
std::optional<std::string> docker_to_chain(const Host& host);

bool is_program_of_ours(const Knob& knob, std::string_view name);

// Whether the site has chosen the limit that HTCondor puts around a job. That then stays.
bool sets_own_slot_limit(const Host& host);

// A limit for HTCondor, in MiB, that leaves room for the site's margin and loans.
std::string room_expression(const Site& site);

}  // namespace cgleash::htcondor
