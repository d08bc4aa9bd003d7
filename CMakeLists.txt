cmake_minimum_required(VERSION 3.25)
project(Weir VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/dependencies.cmake)
include(cmake/layers.cmake)
include(cmake/targets.cmake)

foreach(folder IN ITEMS
    proto
    common/base common/data common/storage common/net common/plugin common/expr common/checkpoint common/format
    common/connector
    formats connectors sql coordinator worker client/local client/cli sdk/cpp)
  add_subdirectory(${folder})
endforeach()
weir_check_layers()

set(CMAKE_SKIP_INSTALL_ALL_DEPENDENCY ON)
enable_testing()
add_subdirectory(tests)

include(deploy/debian/package.cmake)
