add_library(cgleash_judge STATIC judge/advice.cpp judge/attribution.cpp judge/coverage.cpp judge/crawl.cpp judge/hard_limit.cpp judge/judge.cpp judge/kills.cpp judge/lenders.cpp judge/linger.cpp judge/loan.cpp judge/measurements.cpp judge/need.cpp judge/pace.cpp judge/process_limit.cpp judge/recall_order.cpp judge/runtimes.cpp judge/soft_limit.cpp judge/stalls.cpp judge/time_limit.cpp judge/watch.cpp judge/words.cpp judge/work_done.cpp)
target_link_libraries(cgleash_judge PUBLIC cgleash_pure)

add_library(cgleash_launcher STATIC sys/helper.cpp sys/machine.cpp sys/place.cpp sys/proc.cpp sys/shared_memory.cpp sys/tool.cpp sys/users.cpp enclosure/ancestry.cpp enclosure/borrowers.cpp enclosure/cgroup.cpp enclosure/cgroup_enclosure.cpp enclosure/cgroup_v1.cpp enclosure/cgroup_v2.cpp enclosure/hierarchy.cpp enclosure/parent.cpp enclosure/pids.cpp enclosure/placement.cpp enclosure/polled_enclosure.cpp enclosure/process_table.cpp enclosure/process_tree.cpp enclosure/scope.cpp enclosure/surroundings.cpp enclosure/survey.cpp enclosure/tree_work.cpp supervise/bomb_guard.cpp supervise/front.cpp supervise/kernel.cpp supervise/launch.cpp supervise/oom_score.cpp supervise/outputs.cpp supervise/signals.cpp supervise/spawn.cpp supervise/supervisor.cpp supervise/terminal.cpp supervise/witness.cpp output/render.cpp output/report_file.cpp output/timeline_file.cpp)
target_link_libraries(cgleash_launcher PUBLIC cgleash_common cgleash_judge PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(cgleash_launcher PRIVATE JSON_NO_IO)
add_subdirectory(request)

add_executable(cgleash main.cpp)
target_link_libraries(cgleash PRIVATE cgleash_launcher)
install(TARGETS cgleash)
