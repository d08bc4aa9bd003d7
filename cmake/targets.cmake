# How Weir's libraries, programs and tests are declared.
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers -pthread)
include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/proto)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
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

# weir_library(NAME SOURCES files... [PUBLIC libraries...] [PRIVATE libraries...])
function(weir_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  add_library(${name} STATIC ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  target_precompile_headers(${name} REUSE_FROM weir_headers)
  set_target_properties(${name} PROPERTIES OPTIMIZE_DEPENDENCIES ON)
endfunction()

# weir_program(NAME SOURCES files... PRIVATE libraries...). The target `programs` builds them all.
add_custom_target(programs)
function(weir_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PRIVATE")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_PRIVATE})
  target_precompile_headers(${name} REUSE_FROM weir_headers)
  add_dependencies(programs ${name})
  install(TARGETS ${name})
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
