#pragma once

namespace rocksdb {
class Env;
}  // namespace rocksdb

namespace weir {

// RocksDB's usual surroundings, except that it never waits for the disk. An instance's files need not survive a crash
// of the machine: a restore takes them from a checkpoint, or checks them against its checksums.
rocksdb::Env& UnsyncedEnv();

}  // namespace weir
