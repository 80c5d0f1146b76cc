find_package(OpenSSL REQUIRED)
jobmill_module(web PUBLIC jobmill_base jobmill_client jobmill_io Boost::headers OpenSSL::SSL
               PRIVATE jobmill_secrets)
target_compile_options(jobmill_web PRIVATE $<$<CONFIG:Release>:-O2>
                       $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage -Wno-mismatched-new-delete>)

# The assembler puts these files into the program.
set_source_files_properties(assets.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON
  OBJECT_DEPENDS "${page_files};${CMAKE_CURRENT_SOURCE_DIR}/schemas.json"
  COMPILE_DEFINITIONS "JOBMILL_SCHEMAS=\"${CMAKE_CURRENT_SOURCE_DIR}/schemas.json\"")
if(JOBMILL_DASHBOARD)
  add_dependencies(jobmill_web dashboard)
  set_property(SOURCE assets.cpp APPEND PROPERTY COMPILE_DEFINITIONS "JOBMILL_PAGES=\"${pages}/\"")
endif()

add_executable(jobmill-web main.cpp)
target_link_libraries(jobmill-web PRIVATE jobmill_web)
install(TARGETS jobmill-web)
