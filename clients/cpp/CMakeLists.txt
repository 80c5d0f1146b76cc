jobmill_module(client PUBLIC jobmill_sdk PRIVATE jobmill_base)
add_library(Jobmill::client ALIAS jobmill_client)
set_target_properties(jobmill_client PROPERTIES EXPORT_NAME client)
target_include_directories(jobmill_client PUBLIC
                           $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_options(jobmill_client PRIVATE -ffunction-sections)
