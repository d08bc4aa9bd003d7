# The SDK. It is linked into users' libraries, and so needs nothing of the engine's.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(weir_sdk STATIC
  column_builder.cc graph.cc harness.cc harness_host.cc job.cc lookup_desk.cc row.cc run_job.cc runtime.cc schema.cc
  table.cc windows.cc)
add_library(Weir::sdk ALIAS weir_sdk)
set_target_properties(weir_sdk PROPERTIES
  EXPORT_NAME sdk POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_compile_features(weir_sdk PUBLIC cxx_std_20)
target_compile_definitions(weir_sdk PUBLIC WEIR_SDK_VERSION="${PROJECT_VERSION}")
target_link_options(weir_sdk INTERFACE -pthread)
target_include_directories(weir_sdk PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/common/plugin>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
add_dependencies(programs weir_sdk)

set(WEIR_PROGRAM ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/weir CACHE INTERNAL "")
include(WeirJobs.cmake)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Weir)
configure_package_config_file(WeirConfig.cmake.in WeirConfig.cmake
  INSTALL_DESTINATION ${package_folder} PATH_VARS CMAKE_INSTALL_BINDIR)
write_basic_package_version_file(WeirConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS weir_sdk EXPORT WeirTargets)
install(EXPORT WeirTargets NAMESPACE Weir:: DESTINATION ${package_folder})
install(DIRECTORY weir ${PROJECT_SOURCE_DIR}/common/plugin/weir TYPE INCLUDE)
install(FILES WeirJobs.cmake ${CMAKE_CURRENT_BINARY_DIR}/WeirConfig.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/WeirConfigVersion.cmake DESTINATION ${package_folder})
