find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
list(FILTER sources EXCLUDE REGEX "/schema\\.cpp$")
add_library(cgleash_report STATIC commands.cpp options.cpp ${sources})
target_include_directories(cgleash_report SYSTEM PRIVATE ${CSV_INCLUDE_DIR})
target_link_libraries(cgleash_report PUBLIC cgleash_classad nlohmann_json::nlohmann_json PRIVATE ${CSV_LIBRARY})

add_executable(cgleash-report main.cpp)
target_link_libraries(cgleash-report PRIVATE cgleash_report)
install(TARGETS cgleash-report)

# The schema is printed from the table of fields.
set(schema ${PROJECT_BINARY_DIR}/share/cgleash/report.schema.json)
add_executable(print-schema read/schema.cpp)
target_link_libraries(print-schema PRIVATE cgleash_common nlohmann_json::nlohmann_json)
set_target_properties(print-schema PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(OUTPUT ${schema} COMMAND print-schema > ${schema} DEPENDS print-schema)
add_custom_target(schema ALL DEPENDS ${schema})
install(FILES ${schema} DESTINATION ${CMAKE_INSTALL_DATADIR}/cgleash)
