# Runners use this copy, whatever an application has installed.
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/python SYMBOLIC)
install(DIRECTORY jobmill DESTINATION lib/jobmill/python PATTERN __pycache__ EXCLUDE)
