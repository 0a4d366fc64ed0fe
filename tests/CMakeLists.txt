find_package(Catch2 REQUIRED)
find_program(PYTHON python3 PATHS /usr/bin NO_DEFAULT_PATH REQUIRED)

# Link a unit test with this, and include "catch.hpp".
add_library(catch_main STATIC unit/main.cpp)
target_include_directories(catch_main PUBLIC unit)
if(Catch2_VERSION VERSION_LESS 3)
  target_link_libraries(catch_main PUBLIC Catch2::Catch2)
else()
  target_link_libraries(catch_main PUBLIC Catch2::Catch2WithMain)
endif()
set_source_files_properties(unit/main.cpp PROPERTIES COMPILE_OPTIONS -O0)

foreach(part support unit cli report fit kernel pool bench stress generated fuzz manual)
  add_subdirectory(${part})
endforeach()
