find_package(TBB REQUIRED)
include_directories(${CMAKE_CURRENT_SOURCE_DIR})
add_custom_target(bench)

# Makes the program bench/<name> from <name>.cpp and further sources.
function(bench_driver name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(bench_${name} ${name}.cpp ${ARG_SOURCES})
  target_link_libraries(bench_${name} PRIVATE jobmill_base ${ARG_LIBRARIES})
  set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
  add_dependencies(bench bench_${name})
endfunction()

file(GLOB speakers CONFIGURE_DEPENDS speakers/*.cpp)
bench_driver(load SOURCES ${speakers} LIBRARIES jobmill_client)
bench_driver(pools LIBRARIES jobmill_pool Boost::headers TBB::tbb)
bench_driver(client LIBRARIES jobmill_client)
bench_driver(calls LIBRARIES jobmill_client)
bench_driver(phases)
bench_driver(started)
find_package(simdjson REQUIRED)
bench_driver(json LIBRARIES jobmill_protocol simdjson::simdjson)

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench-plugins)
jobmill_add_plugin(bench_tasks tasks.cpp)
jobmill_add_plugin(bench_shapes shapes.cpp)
target_link_libraries(bench_shapes PRIVATE jobmill_base PkgConfig::sqlite)
add_dependencies(bench bench_tasks bench_shapes)
