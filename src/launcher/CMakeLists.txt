# The pure core. tests/unit/calls-only checks that it makes no system call.
add_library(cgleash_judge STATIC judge/decide.cpp judge/judge.cpp)
target_link_libraries(cgleash_judge PUBLIC cgleash_pure)

add_library(cgleash_launcher STATIC cgroup/survey.cpp cgroup/v1.cpp cgroup/v2.cpp request/config.cpp
            request/plan.cpp request/scheduler.cpp run/front.cpp run/launch.cpp run/spawn.cpp)
target_link_libraries(cgleash_launcher PUBLIC cgleash_judge cgleash_common PRIVATE PkgConfig::inih)

add_executable(cgleash main.cpp)
target_link_libraries(cgleash PRIVATE cgleash_launcher)
install(TARGETS cgleash)
