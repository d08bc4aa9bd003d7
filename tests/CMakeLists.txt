# Operators, connectors, SQL and the CLI are tested through the real programs, by pytest.
# A test may look into any folder.
include_directories(${PROJECT_SOURCE_DIR})

file(GLOB_RECURSE lists CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(FILTER lists INCLUDE REGEX /)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
