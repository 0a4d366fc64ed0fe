add_library(cgleash_inspect STATIC
            commands.cpp options.cpp
            read/input.cpp read/json_walk.cpp read/need.cpp read/report_files.cpp read/report_reader.cpp
            read/timeline.cpp
            text/job_text.cpp text/layout.cpp
            show/show.cpp
            plot/axis.cpp plot/plot.cpp
            fleet/summary.cpp fleet/summary_output.cpp
            why/diagnosis.cpp why/hold_groups.cpp why/hold_messages.cpp why/holds.cpp why/job_ads.cpp why/mail.cpp
            why/why.cpp)
target_link_libraries(cgleash_inspect PUBLIC cgleash_base PRIVATE nlohmann_json::nlohmann_json)

add_executable(cgleash-report main.cpp)
target_link_libraries(cgleash-report PRIVATE cgleash_inspect)
install(TARGETS cgleash-report)

# The schema is printed from the table of fields.
set(schema ${PROJECT_BINARY_DIR}/share/cgleash/report.schema.json)
add_executable(print-schema read/schema.cpp)
target_link_libraries(print-schema PRIVATE cgleash_base nlohmann_json::nlohmann_json)
set_target_properties(print-schema PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(OUTPUT ${schema} COMMAND print-schema > ${schema} DEPENDS print-schema)
add_custom_target(schema ALL DEPENDS ${schema})
install(FILES ${schema} DESTINATION ${CMAKE_INSTALL_DATADIR}/cgleash)
