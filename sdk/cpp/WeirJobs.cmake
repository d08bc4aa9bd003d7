# weir_add_job(NAME SOURCES...) builds NAME.so: a job, or functions for SQL.
# In its sources, WEIR_SOURCE_DIR is the folder of the CMakeLists.txt, for default paths.
function(weir_add_job name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE Weir::sdk)
  target_compile_definitions(${name} PRIVATE WEIR_SOURCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
  # Hidden names keep two jobs in one worker apart. A missing one is an error here, not on a worker.
  set_target_properties(${name} PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
    target_link_options(${name} PRIVATE LINKER:--no-undefined)
  endif()
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES AND NOT CMAKE_CXX_FLAGS MATCHES "-O")
    target_compile_options(${name} PRIVATE -O2)
  endif()
endfunction()

# weir_add_test(NAME SOURCES...) builds a program that uses weir/testing.h, and adds it to CTest.
function(weir_add_test name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE Weir::sdk)
  target_compile_definitions(${name} PRIVATE WEIR_PROGRAM="${WEIR_PROGRAM}")
  add_test(NAME ${name} COMMAND ${name})
endfunction()
