find_package(simdjson REQUIRED)
jobmill_module(protocol HOT PUBLIC jobmill_jobs PRIVATE simdjson::simdjson ${CCTZ})
