add_cli_test(places.manual TESTS test_manual)

add_guest_test(places.v2 GUEST --swap 256 --append psi=0
               TESTS test_scripts test_root test_check test_old_kernels.MissingFromV2
                     test_old_kernels.NoSwapAccounting test_old_kernels.LocalEvents
                     test_containers.AsInit test_containers.Enforcement test_containers.UnderBatchLimitV2)
add_guest_test(places.systemd GUEST --systemd TESTS test_systemd.Login test_systemd.Services)
add_guest_test(places.hybrid GUEST --systemd --cgroup v1 --swap 256
               TESTS test_systemd.HybridLogin test_scripts test_root.Confinement test_check.Check
                     test_old_kernels.MissingFromV1 test_old_kernels.NoSwapAccounting
                     test_containers.Enforcement test_containers.UnderBatchLimitV1)

function(add_slurm_test name suite version)
  add_test(NAME places.slurm-${name}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with-slurm ${suite} ${version} ${PROJECT_BINARY_DIR} ${ARGN})
  # The first run also makes the Debian system.
  set_tests_properties(places.slurm-${name} PROPERTIES LABELS guest PROCESSORS 2 TIMEOUT 1800)
endfunction()

add_slurm_test(v2 forky v2 test_slurm test_slurm_jobs.Allocation test_slurm_jobs.TwoNodes test_slurm_plugin.Main
               test_slurm_resize)
set_property(TEST places.slurm-v2 APPEND PROPERTY LABELS main)
add_slurm_test(plugin forky v2 test_slurm_plugin.Transparency test_slurm_plugin.OtherGatherer
               test_slurm_plugin.Guarantees test_slurm_jobs.TimeLimit)
add_slurm_test(fit forky v2 test_slurm_fit)
add_slurm_test(rounds forky v2 test_slurm_rounds.Rounds test_slurm_rounds.AcrossNodes)
add_slurm_test(programs forky+mpi v2 test_slurm_rounds.Programs)
add_slurm_test(22.05 fresh+slurm v2 test_slurm_plugin.BeforeWrapping test_slurm_resize)
add_slurm_test(24.11 trixie v2 test_slurm_plugin.Main)
add_slurm_test(v1 trixie v1 -k slurms_limit -k srun_starts -k kill_elsewhere test_slurm test_slurm_jobs)

# slurmdbd's first query fails with Debian's MariaDB client library, 3.4.10. Conda-forge has an earlier one.
find_program(MICROMAMBA micromamba)
if(MICROMAMBA)
  set(client ${CMAKE_CURRENT_BINARY_DIR}/mariadb-client)
  add_test(NAME places.fetch-mariadb-client
           COMMAND ${MICROMAMBA} create -y -q -p ${client} -c conda-forge mariadb-connector-c=3.4.8)
  set_tests_properties(places.fetch-mariadb-client PROPERTIES LABELS guest FIXTURES_SETUP mariadb_client)
  add_slurm_test(history forky+accounting v2 --env MARIADB_CLIENT=${client} test_slurm_history)
  set_property(TEST places.slurm-history PROPERTY FIXTURES_REQUIRED mariadb_client)
else()
  message(STATUS "There is no micromamba, so there is no test places.slurm-history")
endif()
