# The pure core. It makes no system call, which tests/unit checks.
add_library(cgleash_judge STATIC
            base/text.cpp base/units.cpp
            judge/advice.cpp judge/attribution.cpp judge/coverage.cpp judge/crawl.cpp judge/hard_limit.cpp
            judge/judge.cpp judge/kills.cpp judge/lenders.cpp judge/linger.cpp judge/loan.cpp judge/measurements.cpp
            judge/need.cpp judge/pace.cpp judge/process_limit.cpp judge/recall_order.cpp judge/runtimes.cpp
            judge/soft_limit.cpp judge/stalls.cpp judge/time_limit.cpp judge/watch.cpp judge/words.cpp
            judge/work_done.cpp)
target_link_libraries(cgleash_judge PUBLIC cgleash_options)

# What the launcher and cgleash-report share beside that.
add_library(cgleash_base STATIC
            classad/ad.cpp report/history_folder.cpp request/settings.cpp request/values.cpp sys/files.cpp
            sys/input_size.cpp)
target_link_libraries(cgleash_base PUBLIC cgleash_judge)

add_library(cgleash_launcher STATIC
            sys/helper.cpp sys/machine.cpp sys/place.cpp sys/proc.cpp sys/shared_memory.cpp sys/tool.cpp
            sys/users.cpp
            request/config.cpp request/options.cpp request/plan.cpp request/scheduler.cpp
            enclosure/ancestry.cpp enclosure/borrowers.cpp enclosure/cgroup.cpp enclosure/cgroup_enclosure.cpp
            enclosure/cgroup_v1.cpp enclosure/cgroup_v2.cpp enclosure/hierarchy.cpp enclosure/parent.cpp enclosure/placement.cpp
            enclosure/polled_enclosure.cpp enclosure/process_table.cpp enclosure/process_tree.cpp enclosure/scope.cpp
            enclosure/pids.cpp enclosure/surroundings.cpp enclosure/survey.cpp enclosure/tree_work.cpp
            supervise/bomb_guard.cpp supervise/front.cpp supervise/kernel.cpp supervise/launch.cpp
            supervise/oom_score.cpp supervise/outputs.cpp supervise/signals.cpp supervise/spawn.cpp supervise/supervisor.cpp
            supervise/terminal.cpp supervise/witness.cpp
            report/render.cpp report/report_file.cpp report/timeline_file.cpp)
target_link_libraries(cgleash_launcher PUBLIC cgleash_base PRIVATE nlohmann_json::nlohmann_json PkgConfig::inih)
target_compile_definitions(cgleash_launcher PRIVATE JSON_NO_IO)

add_executable(cgleash main.cpp)
target_link_libraries(cgleash PRIVATE cgleash_launcher)
install(TARGETS cgleash)

add_subdirectory(inspect)
add_subdirectory(htcondor)
