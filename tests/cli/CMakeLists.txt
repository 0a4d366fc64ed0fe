foreach(topic transparency signals statuses input reports polling soft_limits timeline leftovers
        bounds stuck_files history)
  add_cli_test(cli.${topic} TESTS test_${topic})
endforeach()

# These promises hold with any back end, so they are checked under the kernel's limit as well.
add_guest_test(kernel.cli GUEST --kernel 6.12
               TESTS test_transparency test_signals test_statuses test_soft_limits test_timeline
                     test_leftovers)
set_property(TEST kernel.cli APPEND PROPERTY LABELS quick)
