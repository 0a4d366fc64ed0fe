# This part makes no system call, so the launcher's decisions may use it.
add_library(cgleash_pure STATIC common/advice.cpp common/settings.cpp common/text.cpp)
target_link_libraries(cgleash_pure PUBLIC cgleash_options)

add_library(cgleash_common STATIC common/files.cpp common/history.cpp common/options.cpp common/privileges.cpp
            common/render.cpp)
target_include_directories(cgleash_common SYSTEM PRIVATE ${CXXOPTS_INCLUDE_DIR})
target_link_libraries(cgleash_common PUBLIC cgleash_pure PRIVATE nlohmann_json::nlohmann_json PkgConfig::capng)
target_compile_definitions(cgleash_common PRIVATE JSON_NO_IO)
# Its macros must reach no other file.
set_source_files_properties(common/options.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The pure core. tests/unit/calls-only checks that it makes no system call.
add_library(cgleash_judge STATIC launcher/judge/decide.cpp launcher/judge/judge.cpp)
target_link_libraries(cgleash_judge PUBLIC cgleash_pure)

add_library(cgleash_launcher STATIC launcher/cgroup/survey.cpp launcher/request/config.cpp
            launcher/request/plan.cpp launcher/request/program.cpp launcher/request/scheduler.cpp
            launcher/run/front.cpp launcher/run/launch.cpp launcher/run/spawn.cpp)
target_link_libraries(cgleash_launcher PUBLIC cgleash_judge cgleash_common PRIVATE PkgConfig::inih)

add_executable(cgleash launcher/main.cpp)
target_link_libraries(cgleash PRIVATE cgleash_launcher)
install(TARGETS cgleash)

add_subdirectory(report)
add_subdirectory(site)
add_subdirectory(htcondor)
add_subdirectory(slurm)

add_executable(cgleash-fit fit/main.cpp)
target_link_libraries(cgleash-fit PRIVATE cgleash_report cgleash_launcher)
install(TARGETS cgleash-fit)
