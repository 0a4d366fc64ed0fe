foreach(topic transparency signals statuses input reports polling soft_limits timeline leftovers
        bounds stuck_files history figures ranks top node)
  add_cli_test(cli.${topic} TESTS test_${topic})
endforeach()

add_cli_test(cli.steps TESTS test_steps)
add_cli_test(cli.time_limits TESTS test_time_limits)
add_cli_test(cli.process_limit TESTS test_process_limit)

# These promises hold with any back end, so they are checked under the kernel's limit as well.
add_guest_test(kernel.cli GUEST --kernel 6.12
               TESTS test_transparency test_signals test_statuses test_soft_limits test_timeline
                     test_leftovers)

add_guest_test(kernel.steps GUEST --kernel 6.12 --memory 2048 TIMEOUT 1500 TESTS test_steps test_top.Top)
add_guest_test(kernel.steps-v1 GUEST --cgroup v1 --memory 2048 TIMEOUT 1500 TESTS test_steps)

set(beside_memory test_time_limits test_process_limit test_figures)
add_guest_test(kernel.limits-6.12 GUEST --kernel 6.12 TESTS ${beside_memory})
add_guest_test(kernel.limits-v1 GUEST --cgroup v1 TESTS ${beside_memory})
add_guest_test(kernel.limits-5.10 GUEST --kernel 5.10 TESTS ${beside_memory})
