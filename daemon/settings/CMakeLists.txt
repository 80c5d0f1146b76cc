find_package(yaml-cpp REQUIRED)
jobmill_module(settings PUBLIC jobmill_commands jobmill_schedules PRIVATE yaml-cpp)
