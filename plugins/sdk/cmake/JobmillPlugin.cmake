# jobmill_add_plugin(NAME sources...) builds NAME.so, ready to drop into a plugin folder.
function(jobmill_add_plugin name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE Jobmill::sdk)
  target_link_options(${name} PRIVATE LINKER:--build-id)  # backtraces name it
  set_target_properties(${name} PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden)
endfunction()

# jobmill_add_plugin_test(NAME PLUGIN sources...) builds a program from these sources and the
# plugin's code, with the plugin's libraries, and makes it a test.
function(jobmill_add_plugin_test name plugin)
  add_executable(${name} ${ARGN} $<TARGET_OBJECTS:${plugin}>)
  target_link_libraries(${name} PRIVATE $<TARGET_PROPERTY:${plugin},LINK_LIBRARIES>)
  foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS COMPILE_OPTIONS LINK_DIRECTORIES
                   LINK_OPTIONS)
    set_property(TARGET ${name} APPEND PROPERTY ${property}
                 $<TARGET_PROPERTY:${plugin},${property}>)
  endforeach()
  add_test(NAME ${name} COMMAND ${name})
endfunction()
