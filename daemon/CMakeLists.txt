# From the bottom up: a module includes only modules named before it.
foreach(module base pool link runner jobs protocol commands schedules settings store io
               supervisor cluster metrics server app client cli)
  add_subdirectory(${module})
endforeach()
