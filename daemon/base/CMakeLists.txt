jobmill_module(base PUBLIC Threads::Threads jobmill_sdk)
target_compile_definitions(jobmill_base PUBLIC
                           $<BUILD_INTERFACE:JOBMILL_VERSION="${PROJECT_VERSION}">)
file(RELATIVE_PATH bin_to_private /${CMAKE_INSTALL_BINDIR} /lib/jobmill)
target_compile_definitions(jobmill_base PRIVATE JOBMILL_BIN_TO_PRIVATE="${bin_to_private}")
