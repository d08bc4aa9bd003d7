# How Weir's libraries, programs and tests are declared.
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers -pthread)
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/proto)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_compile_options(-Wthread-safety)
  # Errors name a header by its own path, and not by the link to it.
  add_compile_options(-fdiagnostics-absolute-paths)
  # Without this, ccache cannot reuse what was built on a precompiled header.
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
endif()

# Third-party headers that most files need are parsed once.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cc CONTENT "")
set(common_headers
    <algorithm> <array> <atomic> <chrono> <condition_variable> <deque> <filesystem> <functional> <map>
    <memory> <mutex> <optional> <random> <set> <span> <string> <thread> <variant> <vector>
    <absl/container/btree_map.h> <absl/container/flat_hash_map.h> <absl/status/statusor.h> <absl/time/time.h>
    <fmt/core.h> <google/protobuf/map_field_inl.h> <google/protobuf/message.h>)
add_library(weir_headers OBJECT ${PROJECT_BINARY_DIR}/empty.cc)
target_precompile_headers(weir_headers PRIVATE ${common_headers})

# Tests spend longer in the compiler than in their own code, so they are not optimised.
add_library(weir_test_headers OBJECT ${PROJECT_BINARY_DIR}/empty.cc)
target_precompile_headers(weir_test_headers PRIVATE ${common_headers} <gmock/gmock.h> <gtest/gtest.h>)
target_compile_options(weir_test_headers PRIVATE -O0)
target_link_libraries(weir_test_headers PRIVATE GTest::gmock)

# Gives the files of this folder that match, and those of the folders below that are no library of their own.
function(weir_own_files result pattern)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${pattern})
  file(GLOB others CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
  foreach(other IN LISTS others)
    cmake_path(GET other PARENT_PATH other)
    list(FILTER files EXCLUDE REGEX "^${other}/")
  endforeach()
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# weir_library(NAME [SOURCES generated files...] [PUBLIC libraries...] [PRIVATE libraries...])
# The library of this folder: all its sources but main.cc. The checkout is on no include path. A library's headers are
# linked into a folder of their own, so that only those who link it can include them.
function(weir_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  weir_own_files(sources *.cc)
  list(REMOVE_ITEM sources main.cc)
  add_library(${name} STATIC ${sources} ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  target_precompile_headers(${name} REUSE_FROM weir_headers)
  set_target_properties(${name} PROPERTIES OPTIMIZE_DEPENDENCIES ON)

  set(view ${PROJECT_BINARY_DIR}/include/${name})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  file(REMOVE_RECURSE ${view})
  weir_own_files(headers *.h)
  foreach(header IN LISTS headers)
    cmake_path(GET header PARENT_PATH parent)
    file(MAKE_DIRECTORY ${view}/${folder}/${parent})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${header} ${view}/${folder}/${header} SYMBOLIC)
  endforeach()
  target_include_directories(${name} PUBLIC ${view})
  weir_place(${name} ${folder})
endfunction()

# weir_registry(NAME TYPE GETTER HEADER "FOLDER FUNCTION..."...)
# Adds each folder, whose library is weir_FOLDER, and defines GETTER(), which holds what its functions return.
function(weir_registry name type getter header)
  add_library(${name} INTERFACE)
  foreach(line IN LISTS ARGN)
    separate_arguments(functions UNIX_COMMAND ${line})
    list(POP_FRONT functions folder)
    add_subdirectory(${folder})
    target_link_libraries(${name} INTERFACE $<LINK_ONLY:weir_${folder}>)
    foreach(function IN LISTS functions)
      string(APPEND declarations "${type} ${function}();\n")
      string(APPEND calls "${function}(), ")
    endforeach()
  endforeach()
  configure_file(${PROJECT_SOURCE_DIR}/cmake/registry.cc.in registry.cc @ONLY)
  target_sources(${name} INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/registry.cc)
endfunction()

# weir_program(NAME PRIVATE libraries...): this folder's main.cc. The target `programs` builds them all.
add_custom_target(programs)
function(weir_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "PRIVATE")
  add_executable(${name} main.cc)
  target_link_libraries(${name} PRIVATE ${arg_PRIVATE} weir_connectors)
  target_precompile_headers(${name} REUSE_FROM weir_headers)
  add_dependencies(programs ${name})
  install(TARGETS ${name})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  weir_place(${name} ${folder})
endfunction()

# weir_test(NAME SOURCES files... PRIVATE libraries...): one GoogleTest program, and one CTest entry.
function(weir_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PRIVATE")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_PRIVATE} weir_test_support GTest::gmock_main)
  target_compile_options(${name} PRIVATE -O0)
  target_precompile_headers(${name} REUSE_FROM weir_test_headers)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()
