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
set_property(TEST places.hybrid APPEND PROPERTY LABELS ci)

function(add_slurm_test suite version)
  add_test(NAME places.slurm-${version}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with-slurm ${suite} ${version} ${PROJECT_BINARY_DIR} ${ARGN})
  # The first run also makes the Debian system.
  set_tests_properties(places.slurm-${version} PROPERTIES LABELS guest TIMEOUT 1800)
endfunction()

add_slurm_test(forky v2 test_slurm)
add_slurm_test(trixie v1 -k slurms_limit test_slurm)
