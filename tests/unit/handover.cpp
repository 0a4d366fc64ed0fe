// What the supervisor leaves for the front.
#include "launcher/run/handover.hpp"

#include "checks.hpp"

using namespace cgleash;

TEST_CASE("the front reports with the last findings, and with all of them") {
  const Plan plan{.command = {"job"}, .requested = 256_MiB};
  const auto handover = std::make_unique<Handover>();
  Evidence loaded;
  Kills kills;
  handover->load(loaded, kills);
  CHECK(render(judge(plan, loaded), Format::json) == render(judge(plan, {}), Format::json));

  State state(plan, {.limits = {{.hard = 256_MiB}, Enforcement::cgroup_v1},
                     .fate = {.cause = Cause::outer_limit, .signal = SIGKILL},
                     .cgroup = "/batch/job",
                     .outer = OuterLimit{"/batch", 512_MiB},
                     .programs = {.table = {{"java Main", 59_MiB}}, .largest = {{7, "java", 59_MiB}}},
                     .unseen_work = "it ran srun",
                     .warnings = {{"aloud"}, {"", false}}});
  for (int look = 1; look <= 3; ++look) {
    state.evidence.memory.need = mebibytes(look);
    state.evidence.events.push_back({Seconds(look), "stall", std::string(5000, 'x')});
    handover->save(state);
  }
  handover->load(loaded, kills);
  CHECK(render(judge(plan, loaded), Format::json) == render(judge(plan, state.evidence), Format::json));
  CHECK((loaded.unseen_work == "it ran srun" && !loaded.warnings.at(1).aloud));
}
