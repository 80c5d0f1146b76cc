find_program(NPM npm)
execute_process(COMMAND node --print process.versions.node
                OUTPUT_VARIABLE node_version OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT NPM OR NOT node_version VERSION_GREATER_EQUAL 26)
  message(FATAL_ERROR "The dashboard needs Node 26 and npm. Install them, or give "
                      "-DJOBMILL_DASHBOARD=OFF.")
endif()

# The packages go into the build tree, and only those that the page is made from.
set(here ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(
  OUTPUT ${here}/installed
  COMMAND ${CMAKE_COMMAND} -E copy package.json package-lock.json .npmrc ${here}
  COMMAND ${NPM} ci --prefix ${here} --omit=dev --silent --no-audit --no-fund
  COMMAND ${CMAKE_COMMAND} -E touch ${here}/installed
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS package.json package-lock.json
  COMMENT "Fetching the dashboard's packages")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)
set(outputs index.html icon.svg app.js app.css app.js.gz app.css.gz)
list(TRANSFORM outputs PREPEND ${pages}/)
add_custom_command(
  OUTPUT ${outputs}
  COMMAND node build.mjs ${here} ${pages}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS build.mjs ${sources} ${here}/installed
  COMMENT "Building the dashboard")
add_custom_target(dashboard DEPENDS ${outputs})
set(page_files ${outputs} PARENT_SCOPE)
