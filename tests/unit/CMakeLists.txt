find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# Each folder here tests the module of the same name, as the program unit/<name>_test.
# scripts/test-units builds them.
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(module ${entries})
  file(GLOB sources CONFIGURE_DEPENDS ${module}/*.cpp)
  if(sources AND TARGET jobmill_${module})
    add_executable(${module}_test EXCLUDE_FROM_ALL ${sources})
    target_link_libraries(${module}_test PRIVATE jobmill_${module} jobmill_base
                          GTest::gmock_main rapidcheck)
    target_compile_options(${module}_test PRIVATE -O0)  # halves the time to build them
    # Clang puts RapidCheck's use of std::aligned_storage down to the tests that instantiate it.
    target_compile_options(${module}_test PRIVATE
                           $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
    set_target_properties(${module}_test PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)
  endif()
endforeach()

target_compile_definitions(store_test PRIVATE JOBMILL_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
