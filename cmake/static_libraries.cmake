# Links RocksDB, gRPC, Protocol Buffers and Abseil into the programs. Binding them as shared libraries, some fifty in
# all, takes a third of a short run. TLS and the clients of other systems stay shared, and so get the system's updates.
set(rocksdb_library RocksDB::rocksdb-shared)
# Sanitizers can ignore only a library that is shared. And beside a later Abseil, RE2 brings in the shared one.
if("${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_RELEASE}" MATCHES "-fsanitize" OR absl_VERSION VERSION_GREATER 20220623
   OR NOT TARGET RocksDB::rocksdb)
  return()
endif()

set(rocksdb_library RocksDB::rocksdb)
get_directory_property(libraries IMPORTED_TARGETS)
list(FILTER libraries INCLUDE REGEX "^(gRPC|protobuf|absl)::")
foreach(library IN LISTS libraries)
  foreach(property IN ITEMS IMPORTED_LOCATION IMPORTED_LOCATION_NONE IMPORTED_LOCATION_RELEASE)
    get_target_property(shared ${library} ${property})
    string(REGEX REPLACE "\\.so[.0-9]*$" ".a" archive "${shared}")
    if(EXISTS "${archive}")
      set_target_properties(${library} PROPERTIES ${property} ${archive})
    endif()
  endforeach()
endforeach()
