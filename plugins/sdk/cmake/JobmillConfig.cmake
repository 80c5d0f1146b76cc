# Gives Jobmill::sdk, Jobmill::client, jobmill_add_plugin() and jobmill_add_plugin_test().
include(CMakeFindDependencyMacro)
find_dependency(nlohmann_json 3.11)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/JobmillTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/JobmillPlugin.cmake)
