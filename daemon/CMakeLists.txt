# GCC would move small structs as vectors right after writing their fields, which stalls.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fno-tree-slp-vectorize>)

# From the bottom up: a module includes only modules named before it.
foreach(module base pool link runner jobs protocol commands schedules settings store io
               supervisor cluster metrics server app client cli)
  add_subdirectory(${module})
endforeach()
