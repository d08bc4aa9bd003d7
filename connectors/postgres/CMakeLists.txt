target_sources(weir_connector PRIVATE
  append_writer.cc changes.cc connection.cc fence.cc jdbc_sink.cc jdbc_source.cc key_reader.cc pending_rows.cc
  relation.cc row_reader.cc row_writer.cc scan.cc session.cc statements.cc table.cc table_writer.cc text_array.cc
  undo_log.cc upsert_writer.cc url.cc)
target_link_libraries(weir_connector PRIVATE PkgConfig::libpq)
