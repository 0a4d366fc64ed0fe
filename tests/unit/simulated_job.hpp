// The job that the simulated runs start from.
#pragma once

#include "checks.hpp"
#include "simulation.hpp"

namespace cgleash {

constexpr auto main_process = Simulation::main_process;
constexpr auto worker = Simulation::worker;

// A job that asks for 256 MiB and holds 60, in a slot of 512 MiB, under 4 GiB for all jobs.
struct Job : Simulation {
  explicit Job(unsigned seed = 0) : Simulation(seed) {
    plan.requested = plan.hard = 256_MiB;
    ancestors.all = {{0, {"/batch/slot", 512_MiB}}, {1, {"/batch", 4096_MiB}}};
    at(0, [this] {
      hold(main_process, 10_MiB);
      hold(worker, 50_MiB);
    });
  }

  // It exits by itself if nothing else has ended it.
  Report after(const std::function<void()>& happening) {
    at(5, happening);
    at(100, [this] { exit(0); });
    return run();
  }
};

inline bool has_event(const Report& report, std::string_view name) {
  return std::ranges::count(report.events, name, &Event::name) == 1;
}

}  // namespace cgleash
