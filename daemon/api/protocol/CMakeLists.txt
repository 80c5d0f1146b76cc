find_package(simdjson REQUIRED)
jobmill_module(protocol HOT PUBLIC jobmill_engine PRIVATE simdjson::simdjson)
