cmake_minimum_required(VERSION 4.4)
project(Jobmill VERSION 0.1.0 LANGUAGES CXX)

option(JOBMILL_TESTS "Build the tests" OFF)
option(JOBMILL_BENCH "Build the benchmarks" OFF)
option(JOBMILL_FUZZ "Build the fuzz targets; needs clang" OFF)
option(JOBMILL_DASHBOARD "Build the dashboard into jobmill-web; needs Node" ON)
option(JOBMILL_WERROR "Treat warnings as errors" OFF)
set(JOBMILL_SANITIZE "" CACHE STRING "Value for -fsanitize=")

include(GNUInstallDirs)
include(cmake/Modules.cmake)

add_subdirectory(plugins)
add_subdirectory(daemon)
add_subdirectory(clients)
add_subdirectory(web)
add_subdirectory(tests)
include(cmake/Install.cmake)
