# Programs that tests/e2e/test_client_library.py runs against a real daemon.
find_package(GTest REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-programs)
add_compile_options(-O0)

add_executable(client_scenarios scenarios.cpp asio_scenarios.cpp)
target_link_libraries(client_scenarios PRIVATE Jobmill::client Boost::headers GTest::gtest_main)

# The programs in the docs, as they are written there.
set(page ${PROJECT_SOURCE_DIR}/docs/client.md)
foreach(header client asio)
  set(example ${CMAKE_CURRENT_BINARY_DIR}/${header}_example.cpp)
  add_custom_command(OUTPUT ${example} DEPENDS ${page} VERBATIM
                     COMMAND sed -n -e "/^#include <jobmill.${header}.hpp>/,/^```/{/^```/!w ${example}"
                             -e "}" ${page})
  add_executable(${header}_example ${example})
  target_link_libraries(${header}_example PRIVATE Jobmill::client Boost::headers)
endforeach()
