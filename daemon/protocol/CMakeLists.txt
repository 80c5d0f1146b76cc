find_package(simdjson REQUIRED)
jobmill_module(protocol PUBLIC jobmill_jobs PRIVATE simdjson::simdjson ${CCTZ})
