find_package(simdjson REQUIRED)
jobmill_module(runner HOT PUBLIC jobmill_link jobmill_pool
               PRIVATE simdjson::simdjson ${CMAKE_DL_LIBS})
add_subdirectory(foreign)

add_executable(jobmill-runner main.cpp)
target_link_libraries(jobmill-runner PRIVATE jobmill_runner jobmill_foreign)
# A plugin's call of exit() must reach the one in crash.cpp.
target_link_options(jobmill-runner PRIVATE LINKER:--export-dynamic-symbol=exit)
install(TARGETS jobmill-runner RUNTIME DESTINATION lib/jobmill)
