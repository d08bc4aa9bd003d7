weir_library(weir_format
  SOURCES
    batch_filler.cc change_json.cc changelog_format.cc charset.cc csv_decoder.cc csv_encoder.cc csv_format.cc
    csv_inference.cc csv_layout.cc csv_tokenizer.cc format.cc json_decoder.cc json_format.cc json_inference.cc
    json_row_parser.cc json_scanner.cc json_writer.cc messages.cc name_filter.cc raw_format.cc record_start.cc
    table_options.cc text_value.cc type_guess.cc
  PUBLIC weir_data
  PRIVATE PkgConfig::utf8proc)
