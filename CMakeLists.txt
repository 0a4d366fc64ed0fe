cmake_minimum_required(VERSION 3.20)
project(cgleash VERSION 0.2.0 LANGUAGES CXX)

option(CGLEASH_STATIC "Link statically, so that the job's libraries cannot affect the launcher" ON)
option(CGLEASH_WERROR "Treat compiler warnings as errors" OFF)
option(CGLEASH_SANITIZE "Build with ASan and UBSan, linked dynamically" OFF)
option(CGLEASH_SPANK "Build the plugin for Slurm, if its headers are found" ON)
option(BUILD_TESTING "Build the tests" ON)
option(CMAKE_UNITY_BUILD "Compile several files at once, which takes a third of the time" ON)
set(CGLEASH_CONFIG_DIR /etc/cgleash CACHE STRING "Where cgleash.conf and conf.d are read from")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
# The build tree is laid out as the installed one.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(fmt 8.1 REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)
# Its CMake package accepts only one major version, and 2.2 serves as well as 3.
find_path(CXXOPTS_INCLUDE_DIR cxxopts.hpp REQUIRED)
if(CGLEASH_SANITIZE)
  set(CGLEASH_STATIC OFF)
endif()
if(CGLEASH_STATIC)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
endif()
pkg_check_modules(inih REQUIRED IMPORTED_TARGET inih)
pkg_check_modules(capng REQUIRED IMPORTED_TARGET libcap-ng)

add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Wformat=2
                    -Wimplicit-fallthrough -Wno-missing-field-initializers -ffunction-sections -fdata-sections
                    "$<$<COMPILE_LANGUAGE:CXX>:-Wold-style-cast;-Wnon-virtual-dtor>")
add_link_options(-Wl,--gc-sections)
if(CGLEASH_WERROR)
  add_compile_options(-Werror)
endif()

# What every program of ours is compiled and linked with.
add_library(cgleash_options INTERFACE)
target_include_directories(cgleash_options INTERFACE include src)
target_compile_definitions(cgleash_options INTERFACE CGLEASH_VERSION="${PROJECT_VERSION}"
                           CGLEASH_CONFIG_DIR="${CGLEASH_CONFIG_DIR}")
if(CGLEASH_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(cgleash_options INTERFACE ${sanitizers})
  target_link_options(cgleash_options INTERFACE ${sanitizers})
endif()
if(CGLEASH_STATIC)
  # Distributions ship no static fmt.
  target_link_libraries(cgleash_options INTERFACE fmt::fmt-header-only)
  target_link_options(cgleash_options INTERFACE -static)
  # This and JSON_NO_IO leave out C++ locales and streams, which would be a quarter of the launcher.
  target_compile_definitions(cgleash_options INTERFACE "FMT_STATIC_THOUSANDS_SEPARATOR=','")
else()
  target_link_libraries(cgleash_options INTERFACE fmt::fmt)
endif()

add_subdirectory(src)
add_subdirectory(packaging)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
