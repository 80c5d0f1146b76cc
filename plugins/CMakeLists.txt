add_library(jobmill_sdk INTERFACE)
add_library(Jobmill::sdk ALIAS jobmill_sdk)
set_target_properties(jobmill_sdk PROPERTIES EXPORT_NAME sdk)
target_include_directories(jobmill_sdk INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/sdk/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(jobmill_sdk INTERFACE cxx_std_20)
target_link_libraries(jobmill_sdk INTERFACE nlohmann_json::nlohmann_json)
include(sdk/cmake/JobmillPlugin.cmake)

find_package(OpenSSL REQUIRED)

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/plugins)
set(shipped echo exec sha256 sleep)
foreach(name ${shipped})
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  jobmill_add_plugin(${name} ${sources})
endforeach()
target_link_libraries(sha256 PRIVATE OpenSSL::Crypto jobmill_base)
target_link_libraries(exec PRIVATE jobmill_base)
install(TARGETS ${shipped} LIBRARY DESTINATION lib/jobmill/plugins)

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/example-plugins)
jobmill_add_plugin(count examples/count.cpp)
if(JOBMILL_TESTS)
  jobmill_add_plugin(ledger examples/ledger.cpp)
  target_link_libraries(ledger PRIVATE PkgConfig::sqlite)
endif()
