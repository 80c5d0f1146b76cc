find_library(PROMETHEUS_CORE prometheus-cpp-core REQUIRED)
jobmill_module(api HOT PUBLIC jobmill_io jobmill_settings jobmill_store
               PRIVATE jobmill_secrets ${PROMETHEUS_CORE})

# In a unity build, GCC takes each source for a header, and warns of its coroutines' local types.
target_compile_options(jobmill_api PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
