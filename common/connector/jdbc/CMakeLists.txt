target_sources(weir_connector PRIVATE
  connection.cc fence.cc jdbc_sink.cc jdbc_source.cc key_reader.cc relation.cc row_reader.cc row_writer.cc scan.cc
  session.cc table.cc text_array.cc undo_log.cc url.cc)
target_link_libraries(weir_connector PRIVATE PkgConfig::libpq)
