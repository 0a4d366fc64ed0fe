# This part makes no system call, so the launcher's decisions may use it.
add_library(cgleash_pure STATIC text.cpp units.cpp)
target_link_libraries(cgleash_pure PUBLIC cgleash_options)

add_library(cgleash_common STATIC ad.cpp files.cpp history_folder.cpp input_size.cpp settings.cpp values.cpp)
target_link_libraries(cgleash_common PUBLIC cgleash_pure cgleash_judge)
