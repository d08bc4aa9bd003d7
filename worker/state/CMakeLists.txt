weir_library(weir_state
  SOURCES database.cc disk_store.cc entry_table.cc keys.cc map_state.cc pages.cc run.cc slab.cc state_backend.cc
    state_files.cc state_table.cc stored_tables.cc timer_state.cc unsynced_env.cc value_state.cc
  PUBLIC weir_data weir_stored_types
  PRIVATE weir_storage ${rocksdb_library} PkgConfig::xxhash)
