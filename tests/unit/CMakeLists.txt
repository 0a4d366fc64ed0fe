add_executable(unit_tests advice.cpp ancestry.cpp enclosure.cpp judge.cpp leftovers.cpp loans.cpp measuring.cpp
               other_limits.cpp process_table.cpp properties.cpp request.cpp runs.cpp shared_node.cpp simulation.cpp)
target_link_libraries(unit_tests PRIVATE cgleash_launcher catch_main nlohmann_json::nlohmann_json)
# Catch2's macros take far longer to optimise than to run.
target_compile_options(unit_tests PRIVATE -O0)
add_test(NAME launcher.unit COMMAND unit_tests)
set_tests_properties(launcher.unit PROPERTIES LABELS unit TIMEOUT 120)

if(NOT CGLEASH_SANITIZE)
  add_test(NAME launcher.pure COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/is-pure $<TARGET_FILE:cgleash_judge>)
  set_tests_properties(launcher.pure PROPERTIES LABELS unit)
endif()
