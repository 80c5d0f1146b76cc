pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp>=0.7)
jobmill_module(settings PUBLIC jobmill_commands jobmill_schedules jobmill_pool PRIVATE PkgConfig::yaml)
