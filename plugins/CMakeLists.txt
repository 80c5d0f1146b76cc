add_library(jobmill_sdk INTERFACE)
add_library(Jobmill::sdk ALIAS jobmill_sdk)
set_target_properties(jobmill_sdk PROPERTIES EXPORT_NAME sdk)
target_include_directories(jobmill_sdk INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/sdk/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(jobmill_sdk INTERFACE cxx_std_20)
target_link_libraries(jobmill_sdk INTERFACE nlohmann_json::nlohmann_json)
