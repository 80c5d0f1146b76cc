pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)
jobmill_module(app PUBLIC jobmill_server jobmill_metrics jobmill_supervisor jobmill_cluster
               PRIVATE PkgConfig::systemd)

add_executable(jobmilld main.cpp)
target_link_libraries(jobmilld PRIVATE jobmill_app)
add_dependencies(jobmilld jobmill-runner)
install(TARGETS jobmilld)
