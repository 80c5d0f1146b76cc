# Programs that tests/e2e/test_client_library.py runs against a real daemon.
find_package(GTest REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-programs)
add_compile_options(-O0)

add_executable(client_scenarios scenarios.cpp)
target_link_libraries(client_scenarios PRIVATE Jobmill::client GTest::gtest_main)

# The example in the docs, as it is written there.
set(page ${PROJECT_SOURCE_DIR}/docs/client.md)
set(example ${CMAKE_CURRENT_BINARY_DIR}/example.cpp)
add_custom_command(OUTPUT ${example} DEPENDS ${page} VERBATIM
                   COMMAND sed -n -e "/^```cpp/,/^```/{/^```/!w ${example}" -e "}" ${page})
add_executable(client_example ${example})
target_link_libraries(client_example PRIVATE Jobmill::client)
