foreach(folder IN ITEMS
    support
    common/base common/data common/expr common/storage common/format common/connector
    coordinator
    worker/state worker/network worker/operators
    client/sql client/cli)
  add_subdirectory(${folder})
endforeach()
