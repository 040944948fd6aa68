cmake_minimum_required(VERSION 3.22)
file(STRINGS VERSION udfmetrics_version)
project(udfmetrics VERSION ${udfmetrics_version} LANGUAGES CXX)

option(UDFMETRICS_DAEMON "Build the daemon; without it only a compiler is needed" ON)
option(UDFMETRICS_TESTS "Build the tests" OFF)
option(UDFMETRICS_BENCH "Build the benchmarks" OFF)
option(UDFMETRICS_FUZZ "Build the libFuzzer targets (needs Clang)" OFF)
option(UDFMETRICS_WERROR "Treat compiler warnings as errors" OFF)
set(UDFMETRICS_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

include(cmake/Settings.cmake)

# Each library depends only on those before it.
add_subdirectory(lib/metric)
add_subdirectory(lib/wire)

if(UDFMETRICS_DAEMON)
  include(cmake/Dependencies.cmake)
  foreach(folder lib/config lib/store lib/ingest lib/expose lib/http lib/daemon cmd/udfmetrics)
    if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
      add_subdirectory(${folder})
    endif()
  endforeach()
endif()

if(UDFMETRICS_TESTS)
  enable_testing()
  add_subdirectory(test/unit)
endif()
