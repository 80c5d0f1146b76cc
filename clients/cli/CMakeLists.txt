jobmill_module(cli PUBLIC jobmill_client jobmill_base PRIVATE Boost::headers)
# What runs for each job is in the client library, so here the time to build counts for more.
target_compile_options(jobmill_cli PRIVATE $<$<CONFIG:Release>:-O1>)

add_executable(jobmill main.cpp)
target_link_libraries(jobmill PRIVATE jobmill_cli)

# Loading shared libraries would take longer than the rest of a small job.
if(NOT JOBMILL_SANITIZE)
  target_link_options(jobmill PRIVATE -static-pie LINKER:--gc-sections)
endif()
