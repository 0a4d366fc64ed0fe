add_executable(unit_tests advice.cpp allocation.cpp ancestry.cpp handover.cpp judge.cpp kernel_files.cpp leftovers.cpp
               loans.cpp measuring.cpp other_limits.cpp polled_need.cpp programs.cpp properties.cpp request.cpp
               runs.cpp shared_node.cpp simulation.cpp)
target_link_libraries(unit_tests PRIVATE cgleash_launcher catch_main nlohmann_json::nlohmann_json)
# Catch2's macros take far longer to optimise than to run.
target_compile_options(unit_tests PRIVATE -O0)
add_test(NAME launcher.unit COMMAND unit_tests)
set_tests_properties(launcher.unit PROPERTIES LABELS unit TIMEOUT 120)

if(CGLEASH_SANITIZE)
  set_property(TEST launcher.unit PROPERTY TIMEOUT 900)  # The simulated runs take over ten times as long.
else()
  set(calls_only ${CMAKE_CURRENT_SOURCE_DIR}/calls-only)
  set(core $<TARGET_FILE:cgleash_judge> $<TARGET_FILE:cgleash_pure>)
  add_test(NAME launcher.pure COMMAND ${calls_only} nothing ${core})

  add_library(impure STATIC impure.cpp)
  target_link_libraries(impure PRIVATE cgleash_options)
  add_test(NAME launcher.impure COMMAND ${calls_only} nothing ${core} $<TARGET_FILE:impure>)
  set_tests_properties(launcher.impure PROPERTIES
                       PASS_REGULAR_EXPRESSION "^cgleash::read_record[^\n]*\nclock_gettime\n$")
  set_tests_properties(launcher.pure launcher.impure PROPERTIES LABELS unit)
endif()
