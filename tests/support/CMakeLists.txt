# Static and never sanitized, so that its memory is what its arguments say.
add_executable(workload workload.cpp)
target_link_options(workload PRIVATE -static)

# add_cli_test(NAME TESTS unittest-name... [TIMEOUT seconds])
# Runs tests from the calling folder on this machine, under polling.
function(add_cli_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" TIMEOUT TESTS)
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 300)
  endif()
  add_test(NAME ${name} COMMAND ${PYTHON} -B ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/run_tests.py
           --build ${PROJECT_BINARY_DIR} --folder ${CMAKE_CURRENT_SOURCE_DIR} ${arg_TESTS})
  set_tests_properties(${name} PROPERTIES LABELS cli TIMEOUT ${arg_TIMEOUT})
endfunction()

# add_guest_test(NAME TESTS unittest-name... [GUEST option...] [BACKEND v2|v1|poll] [ENV NAME=VALUE]
#                [TIMEOUT seconds])
# Boots one guest, with the given options of tests/guest/guest, and runs tests from the calling folder in it.
function(add_guest_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "BACKEND;ENV;TIMEOUT" "TESTS;GUEST")
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 900)
  endif()
  if(arg_BACKEND)
    set(backend --backend ${arg_BACKEND})
  endif()
  if(arg_ENV)
    set(variable --env ${arg_ENV})
  endif()
  add_test(NAME ${name} COMMAND ${PYTHON} -B ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/in_guest.py
           --build ${PROJECT_BINARY_DIR} --folder ${CMAKE_CURRENT_SOURCE_DIR} ${backend} ${variable} ${arg_TESTS}
           -- --timeout ${arg_TIMEOUT} ${arg_GUEST})
  # The first run also fetches the kernel.
  math(EXPR patience "${arg_TIMEOUT} + 300")
  set_tests_properties(${name} PROPERTIES LABELS guest PROCESSORS 2 TIMEOUT ${patience} COST 100)
endfunction()
