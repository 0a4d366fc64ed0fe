# What the launcher and cgleash-report share.
add_library(cgleash_base STATIC sys/fd.cpp sys/text.cpp sys/units.cpp judge/advice.cpp)
target_link_libraries(cgleash_base PUBLIC cgleash_options)
if(CGLEASH_STATIC)
  target_sources(cgleash_base PRIVATE sys/fmt_library.cpp)
  set_source_files_properties(sys/fmt_library.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()

add_library(cgleash_core STATIC
            sys/command.cpp sys/machine.cpp sys/place.cpp sys/proc.cpp sys/users.cpp
            request/config.cpp request/options.cpp request/plan.cpp request/scheduler.cpp request/settings.cpp
            request/values.cpp
            enclosure/ancestry.cpp enclosure/cgroup.cpp enclosure/cgroup_enclosure.cpp enclosure/cgroup_v1.cpp
            enclosure/cgroup_v2.cpp enclosure/enclosure.cpp enclosure/hierarchy.cpp enclosure/parent.cpp
            enclosure/placement.cpp enclosure/polled_enclosure.cpp enclosure/process_table.cpp enclosure/scope.cpp
            enclosure/slurm.cpp
            supervise/ending.cpp supervise/front.cpp supervise/journal.cpp supervise/kill_watch.cpp
            supervise/ledger.cpp supervise/limit_watch.cpp supervise/memory_watch.cpp supervise/monitor.cpp
            supervise/privileges.cpp supervise/signals.cpp supervise/spawn.cpp supervise/stall_watch.cpp
            supervise/supervisor.cpp supervise/terminal.cpp supervise/witness.cpp
            judge/attribution.cpp judge/need.cpp judge/pace.cpp judge/pressure.cpp judge/summary.cpp
            judge/verdict.cpp
            report/document.cpp report/render.cpp report/report.cpp report/report_file.cpp
            report/timeline_file.cpp
            check.cpp run.cpp)
target_link_libraries(cgleash_core PUBLIC cgleash_base
                      PRIVATE cxxopts::cxxopts nlohmann_json::nlohmann_json PkgConfig::capng PkgConfig::inih)
target_compile_definitions(cgleash_core PRIVATE CGLEASH_CONFIG_DIR="${CGLEASH_CONFIG_DIR}")
target_link_options(cgleash_core INTERFACE -Wl,--wrap=getpwuid,--wrap=initgroups)

add_executable(cgleash main.cpp)
target_link_libraries(cgleash PRIVATE cgleash_core)
install(TARGETS cgleash)

add_subdirectory(inspect)
add_subdirectory(htcondor)
