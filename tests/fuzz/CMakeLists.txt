set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)

foreach(name cron frames requests settings)
  add_executable(fuzz_${name} ${name}.cpp)
  set_target_properties(fuzz_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(fuzz_${name} PRIVATE jobmill_settings jobmill_link)
  target_compile_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()

find_package(GTest REQUIRED)  # for the fakes of the unit tests
target_link_libraries(fuzz_frames PRIVATE jobmill_supervisor GTest::gtest)
target_link_libraries(fuzz_requests PRIVATE jobmill_store)
