# Every connector: its folder, and the functions there that offer it.
weir_registry(weir_connectors Connector RegisteredConnectors common/connector/connector.h
  "filesystem FileConnector"
  "kafka KafkaConnector UpsertKafkaConnector"
  "datagen DatagenConnector"
  "postgres JdbcConnector"
  "print PrintConnector"
  "blackhole BlackholeConnector"
  "stand_in StandInConnector"
  "user UserConnector")
target_link_libraries(weir_connectors INTERFACE weir_connector weir_formats)
