# jobmill_add_plugin(NAME sources...) builds NAME.so, ready to drop into a plugin folder.
function(jobmill_add_plugin name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE Jobmill::sdk)
  set_target_properties(${name} PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden)
endfunction()
