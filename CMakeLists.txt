cmake_minimum_required(VERSION 3.18)
project(bawn VERSION 0.1.0 DESCRIPTION "A sandbox for coding agents" LANGUAGES C)

option(BAWN_WERROR "Treat compiler warnings as errors" OFF)
option(BAWN_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(BAWN_TESTS "Build the unit tests and the probes of the end-to-end tests" OFF)
option(BAWN_FUZZ "Link the fuzzers with libFuzzer; needs clang, BAWN_TESTS and BAWN_SANITIZE" OFF)
option(BAWN_INSTALL_SRT "Install a link named srt, to stand in for sandbox-runtime" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
include(cmake/toolchain.cmake)
include(cmake/modules.cmake)
if(BAWN_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

foreach(folder lib inside gateway host tools cli)
  add_subdirectory(src/${folder})
endforeach()

add_subdirectory(man)
add_subdirectory(packaging)

if(BAWN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
