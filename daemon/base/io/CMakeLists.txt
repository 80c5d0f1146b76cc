find_package(spdlog REQUIRED)
jobmill_module(io PUBLIC jobmill_base fmt::fmt PRIVATE Boost::headers spdlog::spdlog)
