# Every build replays corpus/TARGET, which holds the seeds and each input that once broke a parser.
# tests/fuzz/run configures with CGLEASH_LIBFUZZER, and each target then compiles only the sources it needs.
function(add_fuzz_target name library)
  add_executable(fuzz-${name} ${name}.cpp entry.cpp)
  if(CGLEASH_LIBFUZZER)
    list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/)
    target_sources(fuzz-${name} PRIVATE ${ARGN})
    target_compile_definitions(fuzz-${name} PRIVATE CGLEASH_LIBFUZZER CGLEASH_CONFIG_DIR="")
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
    target_link_libraries(fuzz-${name} PRIVATE cgleash_base nlohmann_json::nlohmann_json PkgConfig::inih)
  else()
    target_link_libraries(fuzz-${name} PRIVATE ${library})
    add_test(NAME fuzz.${name} COMMAND fuzz-${name} ${CMAKE_CURRENT_SOURCE_DIR}/corpus/${name})
    set_tests_properties(fuzz.${name} PROPERTIES LABELS unit)
  endif()
endfunction()

add_fuzz_target(settings cgleash_launcher request/config.cpp request/plan.cpp request/settings.cpp
                request/values.cpp sys/command.cpp sys/users.cpp)
add_fuzz_target(ads cgleash_htcondor htcondor/ad.cpp)
add_fuzz_target(kernel_files cgleash_launcher enclosure/cgroup.cpp enclosure/cgroup_v1.cpp enclosure/cgroup_v2.cpp
                enclosure/hierarchy.cpp sys/proc.cpp)
add_fuzz_target(holds cgleash_inspect inspect/diagnosis.cpp inspect/hold_groups.cpp inspect/hold_messages.cpp
                inspect/holds.cpp inspect/input.cpp inspect/job_ads.cpp inspect/json_walk.cpp inspect/layout.cpp
                inspect/mail.cpp inspect/why.cpp)
