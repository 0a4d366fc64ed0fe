# Static and never sanitized, as the workload is.
add_executable(saboteur saboteur.cpp)
target_link_options(saboteur PRIVATE -static)

# The short day. tests/stress/run plays the full one.
add_test(NAME stress.guest COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run --short --only guest ${PROJECT_BINARY_DIR})
set_tests_properties(stress.guest PROPERTIES LABELS guest PROCESSORS 2 TIMEOUT 1800)

# A sanitizer's runtime makes system calls of its own, and aborts when one fails.
if(NOT CGLEASH_SANITIZE)
  add_test(NAME stress.polling COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run --short --only polling ${PROJECT_BINARY_DIR})
  set_tests_properties(stress.polling PROPERTIES LABELS stress TIMEOUT 900)
endif()
