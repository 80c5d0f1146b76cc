set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-plugins)
add_compile_options(-O0)  # quick to build, and their faults are not optimised away

jobmill_add_plugin(probes probes.cpp)
target_include_directories(probes PRIVATE ${PROJECT_SOURCE_DIR}/daemon)  # to know what to corrupt
foreach(version 1 2)
  jobmill_add_plugin(versioned${version} versioned.cpp)
  target_compile_definitions(versioned${version} PRIVATE VERSION=${version})
endforeach()

foreach(name habit other_habit)
  jobmill_add_plugin(${name} habits.cpp)
  target_compile_definitions(${name} PRIVATE TASK_NAME="${name}")
endforeach()

jobmill_add_plugin(witness witness.cpp)
target_compile_options(witness PRIVATE -O1)  # it reads every byte of large arguments

jobmill_add_plugin(future future.cpp)
jobmill_add_plugin(family family.cpp)
jobmill_add_plugin(signatures signatures.cpp)

jobmill_add_plugin(first_interface other_interface.cpp)
jobmill_add_plugin(grown_interface other_interface.cpp)
target_compile_definitions(grown_interface PRIVATE GROWN)
# They declare the interface under names of their own, which this check takes for other types.
foreach(plugin first_interface grown_interface)
  target_compile_options(${plugin} PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
endforeach()

add_library(slow_names MODULE slow_names.cpp)
