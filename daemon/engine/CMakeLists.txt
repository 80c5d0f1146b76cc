jobmill_module(engine HOT PUBLIC jobmill_base Boost::headers fmt::fmt)

# These headers are not exported, so nothing outside the engine can reach a job.
file(GLOB insides CONFIGURE_DEPENDS parts/*.cpp flows/*.cpp)
target_sources(jobmill_engine PRIVATE ${insides})
target_include_directories(jobmill_engine PRIVATE .)

# Only the engine's own tests see them too, to try each part alone.
set(is_own_test $<STREQUAL:$<TARGET_PROPERTY:NAME>,engine_test>)
target_include_directories(jobmill_engine INTERFACE
                           $<BUILD_INTERFACE:$<${is_own_test}:${CMAKE_CURRENT_SOURCE_DIR}>>)
