add_executable(htcondor_tests ads.cpp chirp.cpp endings.cpp node.cpp outcomes.cpp plans.cpp)
target_link_libraries(htcondor_tests PRIVATE cgleash_node catch_main)
target_compile_definitions(htcondor_tests PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
# Catch2's macros take far longer to optimise than to run.
target_compile_options(htcondor_tests PRIVATE -O0)
add_test(NAME pool.unit COMMAND htcondor_tests)
set_tests_properties(pool.unit PROPERTIES LABELS unit TIMEOUT 120)

# The pools use the installed wrapper and the installed config files.
add_test(NAME pool.install
         COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${CMAKE_CURRENT_BINARY_DIR}/prefix)
set_tests_properties(pool.install PROPERTIES LABELS guest FIXTURES_SETUP pool_prefix)

# The arguments after the name are those of in-pool.
function(add_pool_test name)
  add_test(NAME pool.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/in-pool ${ARGN})
  # They are the longest, so they start first.
  set_tests_properties(pool.${name} PROPERTIES LABELS guest PROCESSORS 2 TIMEOUT 2400 COST 1000
                       FIXTURES_REQUIRED pool_prefix)
endfunction()

set(holds ${PROJECT_BINARY_DIR} test_one_line test_access_point test_site test_layouts test_outside test_loans)
set(sites ${PROJECT_BINARY_DIR} test_trial test_retry test_choices test_parts test_rollout)
set(many_jobs ${PROJECT_BINARY_DIR} test_load test_history test_sizes test_resize test_top)
set(node ${PROJECT_BINARY_DIR} test_node_holds test_node_records test_own_tests test_glidein)
add_pool_test(htcondor-25 forky ${holds})
add_pool_test(sites-25 forky ${sites})
add_pool_test(many-jobs-25 forky ${many_jobs})
add_pool_test(node-25 forky ${node})
add_pool_test(node-23.9 trixie ${node})
add_pool_test(htcondor-23.9 trixie ${holds})
add_pool_test(sites-23.9 trixie ${sites})
add_pool_test(many-jobs-23.9 trixie ${many_jobs})
add_pool_test(v1 --cgroup v1 forky ${PROJECT_BINARY_DIR} test_v1 test_choices.NodeCheck)
add_pool_test(docker forky ${PROJECT_BINARY_DIR} test_docker)

# The one pool of CI, which has four minutes for it. Each of these tests waits only for its own jobs, and none
# depends on how fast the guest is.
add_pool_test(main forky ${PROJECT_BINARY_DIR}
              test_access_point.MainCases test_node_holds.MainCases
              test_node_records.Records.test_a_trial_finds_a_kill_at_the_slots_limit
              test_outside.LimitAboveTheSlot.test_the_job_is_rerun_and_then_held_with_the_limit_named
              test_retry.RetryForAll.test_a_plain_job_finishes)
set_property(TEST pool.main APPEND PROPERTY LABELS main)

# Debian has no Apptainer. Conda-forge has.
find_program(MICROMAMBA micromamba)
if(MICROMAMBA)
  set(apptainer ${CMAKE_CURRENT_BINARY_DIR}/apptainer)
  add_test(NAME pool.fetch-apptainer COMMAND ${MICROMAMBA} create -y -q -p ${apptainer} -c conda-forge apptainer)
  set_tests_properties(pool.fetch-apptainer PROPERTIES LABELS guest FIXTURES_SETUP pool_apptainer)
  add_pool_test(apptainer --programs ${apptainer} forky ${PROJECT_BINARY_DIR} test_apptainer)
  set_property(TEST pool.apptainer APPEND PROPERTY FIXTURES_REQUIRED pool_apptainer)
else()
  message(STATUS "There is no micromamba, so there is no test pool.apptainer")
endif()
