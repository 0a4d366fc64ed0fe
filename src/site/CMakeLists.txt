# What the schedulers' wrappers share, and the launcher itself does not need.
add_library(cgleash_site STATIC config.cpp)
target_link_libraries(cgleash_site PUBLIC cgleash_launcher)
