# What `cmake --install` lays down, beside the programs and plugins that install themselves.
# The build tree serves as a CMake package too.
include(CMakePackageConfigHelpers)

set(package_dir lib/cmake/Jobmill)
set_target_properties(jobmill_base PROPERTIES EXPORT_NAME base)
install(TARGETS jobmill)
install(TARGETS jobmill_sdk jobmill_client jobmill_base EXPORT Jobmill
        ARCHIVE DESTINATION lib/jobmill)
install(DIRECTORY plugins/sdk/include/ clients/cpp/include/ TYPE INCLUDE)
install(EXPORT Jobmill NAMESPACE Jobmill:: FILE JobmillTargets.cmake DESTINATION ${package_dir})
export(EXPORT Jobmill NAMESPACE Jobmill:: FILE JobmillTargets.cmake)
write_basic_package_version_file(JobmillConfigVersion.cmake COMPATIBILITY SameMajorVersion)
foreach(file JobmillConfig.cmake JobmillPlugin.cmake)
  configure_file(plugins/sdk/cmake/${file} ${file} COPYONLY)
endforeach()
install(FILES plugins/sdk/cmake/JobmillConfig.cmake plugins/sdk/cmake/JobmillPlugin.cmake
              ${PROJECT_BINARY_DIR}/JobmillConfigVersion.cmake DESTINATION ${package_dir})

# For a machine whose own C++ runtime is older than the compiler's: --component runtime
set(runtime_dir lib/jobmill/runtime)
foreach(library libstdc++.so.6 libgcc_s.so.1)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${library}
                  OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
  file(REAL_PATH ${path} path)
  install(FILES ${path} DESTINATION ${runtime_dir} RENAME ${library}
          COMPONENT runtime EXCLUDE_FROM_ALL)
endforeach()
install(CODE "
  file(GLOB libraries \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${runtime_dir}/*\")
  execute_process(COMMAND ${CMAKE_STRIP} \${libraries} COMMAND_ERROR_IS_FATAL ANY)"
  COMPONENT runtime EXCLUDE_FROM_ALL)
set_target_properties(jobmilld jobmill-web PROPERTIES
  INSTALL_RPATH $ORIGIN/../${runtime_dir} BUILD_WITH_INSTALL_RPATH ON)
set_target_properties(jobmill-runner PROPERTIES
  INSTALL_RPATH $ORIGIN/runtime BUILD_WITH_INSTALL_RPATH ON)

# The prefix may be chosen as late as `cmake --install --prefix`.
foreach(unit IN ITEMS "jobmill.service;system" "jobmill-web.service;system"
                      "user/jobmill.service;user")
  list(GET unit 0 source)
  list(GET unit 1 manager)
  cmake_path(GET source FILENAME name)
  install(CODE "
    file(READ \"${PROJECT_SOURCE_DIR}/systemd/${source}\" text)
    set(programs \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_BINDIR}\")
    string(REPLACE =/usr/bin/ \"=\${programs}/\" text \"\${text}\")
    file(WRITE \"${PROJECT_BINARY_DIR}/units/${manager}/${name}\" \"\${text}\")")
  install(FILES ${PROJECT_BINARY_DIR}/units/${manager}/${name}
          DESTINATION lib/systemd/${manager})
endforeach()
install(FILES systemd/jobmill.socket DESTINATION lib/systemd/system)
install(FILES systemd/jobmill.sysusers DESTINATION lib/sysusers.d RENAME jobmill.conf)
install(FILES systemd/jobmill.tmpfiles DESTINATION lib/tmpfiles.d RENAME jobmill.conf)

set(share ${CMAKE_INSTALL_DATADIR})
install(FILES completions/jobmill.bash DESTINATION ${share}/bash-completion/completions
        RENAME jobmill)
install(FILES completions/_jobmill DESTINATION ${share}/zsh/vendor-completions)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${share}/doc/jobmill)
install(DIRECTORY docs config DESTINATION ${share}/doc/jobmill PATTERN *.py EXCLUDE)

find_program(SCDOC scdoc)
if(SCDOC)
  foreach(page jobmill.1 jobmilld.8 jobmill-web.8)
    set(source ${PROJECT_SOURCE_DIR}/man/${page}.scd)
    add_custom_command(OUTPUT ${page} COMMAND ${SCDOC} < ${source} > ${page} DEPENDS ${source})
    string(REGEX MATCH [0-9]$ section ${page})
    install(FILES ${PROJECT_BINARY_DIR}/${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
  endforeach()
  add_custom_target(man_pages ALL DEPENDS jobmill.1 jobmilld.8 jobmill-web.8)
endif()
