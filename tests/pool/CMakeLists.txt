add_executable(htcondor_tests ads.cpp chirp.cpp outcomes.cpp plans.cpp)
target_link_libraries(htcondor_tests PRIVATE cgleash_htcondor catch_main)
target_compile_definitions(htcondor_tests PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
# Catch2's macros take far longer to optimise than to run.
target_compile_options(htcondor_tests PRIVATE -O0)
add_test(NAME pool.unit COMMAND htcondor_tests)
set_tests_properties(pool.unit PROPERTIES LABELS unit TIMEOUT 120)

# The pools use the installed wrapper and the installed config files.
add_test(NAME pool.install
         COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${CMAKE_CURRENT_BINARY_DIR}/prefix)
set_tests_properties(pool.install PROPERTIES LABELS guest FIXTURES_SETUP pool_prefix)

function(add_pool_test version suite)
  add_test(NAME pool.htcondor-${version}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/in-pool ${suite} ${PROJECT_BINARY_DIR}
                   test_one_line test_access_point test_site test_layouts test_outside)
  # They are the longest, so they start first.
  set_tests_properties(pool.htcondor-${version} PROPERTIES LABELS guest TIMEOUT 2400 COST 1000
                       FIXTURES_REQUIRED pool_prefix)
endfunction()

add_pool_test(25 forky)
add_pool_test(23.9 trixie)
set_property(TEST pool.htcondor-25 APPEND PROPERTY LABELS ci)
