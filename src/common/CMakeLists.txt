# This part makes no system call, so the launcher's decisions may use it.
add_library(cgleash_pure STATIC advice.cpp settings.cpp text.cpp)
target_link_libraries(cgleash_pure PUBLIC cgleash_options)

add_library(cgleash_common STATIC files.cpp history.cpp options.cpp privileges.cpp render.cpp)
target_include_directories(cgleash_common SYSTEM PRIVATE ${CXXOPTS_INCLUDE_DIR})
target_link_libraries(cgleash_common PUBLIC cgleash_pure PRIVATE nlohmann_json::nlohmann_json PkgConfig::capng)
target_compile_definitions(cgleash_common PRIVATE JSON_NO_IO)
# Its macros must reach no other file.
set_source_files_properties(options.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
