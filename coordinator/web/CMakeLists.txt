# The dashboard is bundled in the build folder, so that the checkout gets no node_modules.
set(dashboard ${CMAKE_CURRENT_SOURCE_DIR}/dashboard)
set(copy ${CMAKE_CURRENT_BINARY_DIR}/dashboard)
file(GLOB sources CONFIGURE_DEPENDS ${dashboard}/src/*)

add_custom_command(
  OUTPUT ${copy}/installed
  COMMAND ${CMAKE_COMMAND} -E make_directory ${copy}
  COMMAND ${CMAKE_COMMAND} -E copy ${dashboard}/package.json ${dashboard}/package-lock.json ${copy}
  COMMAND ${NPM} ci --prefix ${copy} --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel=error
  COMMAND ${CMAKE_COMMAND} -E touch ${copy}/installed
  DEPENDS ${dashboard}/package.json ${dashboard}/package-lock.json)
add_custom_command(
  OUTPUT ${copy}/dashboard_files.cc
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${copy}/src
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${dashboard} ${copy}
  COMMAND ${NPM} run --prefix ${copy} --silent bundle
  DEPENDS ${copy}/installed ${sources} ${dashboard}/bundle.js ${dashboard}/tsconfig.json ${dashboard}/eslint.config.js)
add_custom_target(lint_dashboard COMMAND ${NPM} run --prefix ${copy} --silent lint DEPENDS ${copy}/dashboard_files.cc)

weir_library(weir_web
  SOURCES ${copy}/dashboard_files.cc
  PUBLIC weir_coordinator weir_net
  PRIVATE weir_reports)
