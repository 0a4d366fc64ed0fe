target_sources(cgleash_launcher PRIVATE config.cpp plan.cpp scheduler.cpp)
target_link_libraries(cgleash_launcher PRIVATE PkgConfig::inih)
