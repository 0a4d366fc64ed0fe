add_executable(fit_tests requests.cpp simulation.cpp)
target_link_libraries(fit_tests PRIVATE cgleash_report catch_main)
target_compile_options(fit_tests PRIVATE -O1)
add_test(NAME fit.unit COMMAND fit_tests)
set_tests_properties(fit.unit PROPERTIES LABELS unit TIMEOUT 600)

foreach(topic requests line overbooking streams transparency recipes)
  add_cli_test(fit.${topic} TESTS test_${topic})
endforeach()

add_guest_test(fit.kernel-6.12 GUEST --kernel 6.12 TESTS test_kernel)
set_property(TEST fit.kernel-6.12 APPEND PROPERTY LABELS main)
add_guest_test(fit.kernel-v1 GUEST --cgroup v1 TESTS test_kernel)
add_guest_test(fit.cgroups GUEST --kernel 6.1 TIMEOUT 1500 TESTS test_overbooking test_line.Line test_transparency)
