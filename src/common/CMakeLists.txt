# This part makes no system call, so the launcher's decisions may use it.
add_library(cgleash_pure STATIC text.cpp units.cpp)
target_link_libraries(cgleash_pure PUBLIC cgleash_options)

add_library(cgleash_common STATIC ad.cpp files.cpp history.cpp options.cpp settings.cpp)
target_include_directories(cgleash_common SYSTEM PRIVATE ${CXXOPTS_INCLUDE_DIR})
target_link_libraries(cgleash_common PUBLIC cgleash_pure cgleash_judge)
# Its macros must reach no other file. It runs once, so fewer pages to load matter more than fast code.
set_source_files_properties(options.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -Os)
