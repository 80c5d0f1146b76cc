find_library(PROMETHEUS_CORE prometheus-cpp-core REQUIRED)
jobmill_module(server HOT PUBLIC jobmill_supervisor jobmill_store jobmill_cluster PRIVATE ${PROMETHEUS_CORE})
