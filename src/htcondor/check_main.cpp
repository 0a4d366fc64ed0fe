// condor-check: what a job would get on this execute node, as a ClassAd for the startd to publish.
//
// The startd runs it in the daemons' cgroup, where no trial can show what a starter will delegate. So it goes
// by what the starter goes by: BASE_CGROUP, running as root, and a writable hierarchy with a memory
// controller.
#include <unistd.h>

#include "cgleash/launch.hpp"
#include "cgleash/report.hpp"
#include "htcondor/site.hpp"
#include "launcher/cgroup/ancestry.hpp"
#include "launcher/poll/proc.hpp"
#include "launcher/run/processes.hpp"

namespace cgleash::htcondor {
namespace {

// It takes on another effective user for most of its work.
bool startd_is_root() {
  const std::string status = read_of_process(getppid(), "status");
  const auto ids = split(keyed_text(status, "Uid").value_or(""));
  return !ids.empty() && ids.front() == "0";
}

// Of this cgroup and those above it, the nearest that has the file.
std::optional<std::string> nearest_with(const Hierarchy& hierarchy, std::string name, std::string_view file) {
  for (;; name = parent_of(name)) {
    if (exists(AT_FDCWD, fmt::format("{}/{}", hierarchy.path_of(name), file))) return name;
    if (name == hierarchy.top) return std::nullopt;
  }
}

// Nothing if the starter will give a job no cgroup.
std::optional<Survey> survey_slots(const Plan& plan, std::string_view base_cgroup) {
  const auto base = split(base_cgroup, "/");
  if (base.empty() || !startd_is_root()) return std::nullopt;
  const Hierarchy hierarchy = find_hierarchy();
  const bool v2 = hierarchy.version == Enforcement::cgroup_v2;
  if (hierarchy.read_only || (v2 && !has_memory_controller(hierarchy, hierarchy.top))) return std::nullopt;

  // On cgroup v2 the starter works beside the daemons' cgroup, and on v1 from the top.
  std::string parent = v2 && hierarchy.own != hierarchy.top ? parent_of(hierarchy.own) : hierarchy.top;
  for (const auto part : base) parent = child_of(parent, part);
  Survey survey{.summary = "The kernel enforces the memory limits of HTCondor's jobs here.",
                .enforcement = hierarchy.version,
                .kernel_enforces = true,
                .parent = parent};
  const auto nearest = nearest_with(hierarchy, parent, "memory.stat").value_or(hierarchy.top);

  survey.swap_off =
      nearest_with(hierarchy, parent, v2 ? "memory.swap.max" : "memory.memsw.limit_in_bytes").has_value();
  describe_place(survey, plan, Ancestry(hierarchy, nearest).read());
  return survey;
}

// The startd's config passes on its CGROUP_MEMORY_LIMIT_POLICY, which decides the limit around each job.
void describe_room_above_slots(Survey& survey) {
  const char* variable = getenv("CGLEASH_SLOT_POLICY");
  const std::string_view slot_limit = variable != nullptr ? variable : "";

  if (!survey.borrowing.empty()) return;
  survey.can_borrow = !slot_limit.empty() && slot_limit != "hard";
  if (slot_limit.empty()) {
    survey.borrowing = "Whether there is room above a slot is not known: CGLEASH_SLOT_POLICY is not set.";
    survey.fix = "Let the startd run condor-check, with the startd-cron.conf that comes with this cgleash.";
  } else if (slot_limit == "hard") {
    survey.borrowing = "There is no room above a slot, because CGROUP_MEMORY_LIMIT_POLICY is hard.";
    survey.fix = "Set CGROUP_MEMORY_LIMIT_POLICY = custom, and CGROUP_HARD_MEMORY_LIMIT_EXPR above Memory.";
  } else {
    survey.borrowing =
        slot_limit == "custom"
            ? "Jobs may borrow above their slots, as far as CGROUP_HARD_MEMORY_LIMIT_EXPR allows."
            : "Jobs may borrow above their slots, which HTCondor does not limit.";
  }
}

Survey survey_node(const Plan& plan, std::string_view base_cgroup) {
  try {
    auto survey = plan.allows_cgroup() && !plan.cgroup ? survey_slots(plan, base_cgroup) : std::nullopt;
    if (survey) {
      describe_room_above_slots(*survey);
      return *survey;
    }
  } catch (const Obstacle&) {
    // The survey below meets it too, and says what it is.
  }
  // A job would then run where we do.
  Survey survey = take_survey(plan);
  if (plan.allows_cgroup() && !survey.kernel_enforces && base_cgroup.empty()) {
    survey.fix = "Set BASE_CGROUP in HTCondor's config.";
  }
  return survey;
}

Survey survey_site(std::string_view base_cgroup) {
  const Site site = read_site();
  Plan plan = make_plan(site.launcher, {}, {});
  plan.forgiving = site.forgiving();
  const bool refuses = !site.faults.empty() && !plan.forgiving;
  if (site.may_spare_jobs || refuses) plan.enforce = Enforce::off;
  Survey survey = survey_node(plan, base_cgroup);
  if (site.faults.empty()) return survey;
  if (site.may_spare_jobs || refuses) {
    survey.summary = refuses ? "No job would start." : "No limit would be enforced.";
  }
  for (const auto& fault : site.faults) survey.summary += " " + fault;
  survey.fix = "Correct the config.";
  return survey;
}

}  // namespace
}  // namespace cgleash::htcondor

int main(int argc, char** argv) {
  using namespace cgleash;
  try {
    refuse_setuid();
    if (argc > 2) {
      throw Failure("condor-check takes one argument, HTCondor's BASE_CGROUP. See cgleash-condor(8).");
    }
    print(render(htcondor::survey_site(argc == 2 ? argv[1] : ""), Format::classad));
    return 0;
  } catch (const std::exception& error) {
    say(error.what());
    return status_failure;
  }
}
