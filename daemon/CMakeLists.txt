# GCC would move small structs as vectors right after writing their fields, which stalls.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fno-tree-slp-vectorize>)

# Each module links only those above it.
set(modules
    base base/io base/secrets link runner/pool runner
    engine engine/schedules api/protocol settings/commands settings
    store api supervisor cluster server/metrics server app)
foreach(module ${modules})
  add_subdirectory(${module})
endforeach()
