add_executable(report_tests advice_rules.cpp examples.cpp properties.cpp)
target_link_libraries(report_tests PRIVATE cgleash_report cgleash_judge catch_main)
target_compile_definitions(report_tests PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
# Catch2's macros take far longer to optimise than to run.
target_compile_options(report_tests PRIVATE -O0)
add_test(NAME report.unit COMMAND report_tests)
set_tests_properties(report.unit PROPERTIES LABELS unit TIMEOUT 120)

foreach(topic usage reading show plot summary histories page prometheus why why_elsewhere why_ours launcher
        advise advice_formats replay snakemake whole_job sacct logs gaps steps list)
  add_test(NAME report.${topic} COMMAND ${PYTHON} -B -m unittest test_${topic}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(report.${topic} PROPERTIES LABELS cli TIMEOUT 120
                       ENVIRONMENT CGLEASH_BIN=$<TARGET_FILE_DIR:cgleash-report>)
endforeach()
