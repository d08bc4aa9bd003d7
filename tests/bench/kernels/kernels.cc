// The loops that profiles of whole jobs are made of.
#include <benchmark/benchmark.h>

#include <array>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "common/base/executor.h"
#include "common/data/wire.h"
#include "common/expr/evaluator.h"
#include "worker/state/disk/change_set.h"
#include "worker/state/state_backend.h"
#include "worker/state/value_state.h"

namespace weir {
namespace {

constexpr size_t kBatchSize = 4096;

Type BidType() {
  return Type::Row({{"auction", Type::BigInt()}, {"url", Type::String()}, {"placed", Type::Timestamp(3)}});
}

Batch RandomBids(std::mt19937_64& random, uint64_t auctions) {
  BatchBuilder bids(BidType());
  for (size_t row = 0; row < kBatchSize; ++row) {
    bids.column(0).Append(static_cast<int64_t>(random() % auctions));
    bids.column(1).AppendCopy(fmt::format("https://shop.example/{}/item?id={}", random() % 1000, random()));
    bids.column(2).Append(static_cast<int64_t>(row * 100'000));
    bids.EndRow();
  }
  return bids.Finish();
}

void MeasureBatches(benchmark::State& state, const std::function<void(const Batch&)>& work) {
  std::mt19937_64 random(1);
  const Batch bids = RandomBids(random, 1000);
  while (state.KeepRunning()) work(bids);
  state.SetItemsProcessed(state.iterations() * static_cast<int64_t>(kBatchSize));
}

void HashKeys(benchmark::State& state) {
  Keys keys(128);
  MeasureBatches(state, [&](const Batch& bids) { keys.Encode(bids, std::array{0U}); });
}

void EncodeForState(benchmark::State& state) {
  ByteRows rows;
  MeasureBatches(state, [&](const Batch& bids) { EncodeRows(bids.columns, bids.size, rows); });
}

void CrossTheWire(benchmark::State& state) {
  MeasureBatches(state, [](const Batch& bids) {
    std::string bytes;
    EncodeBatch(bids, bytes);
    WEIR_CHECK(DecodeBatch(bytes, BidType()).ok());
  });
}

void CallFunction(benchmark::State& state, const char* function, uint32_t column, const ExprPtr& argument) {
  const std::vector<ExprPtr> call = {*MakeCall(function, {MakeColumnRef(column, BidType().child(column)), argument})};
  const std::unique_ptr<Evaluator> evaluator = *Evaluator::Compile(nullptr, call, {});
  MeasureBatches(state, [&](const Batch& bids) { WEIR_CHECK(evaluator->Evaluate(bids).ok()); });
}

void ProbeState(benchmark::State& state) {
  StateBudget budget(INT64_MAX);
  Executor writer;
  StateBackend backend({.budget = &budget, .writer = &writer, .key_groups = {0, 128}});
  ValueState& table = **backend.DeclareValues({"counts", BidType(), OpaqueLayout(BidType())});
  std::mt19937_64 random(1);
  std::vector<Keys> batches;
  for (size_t i = 0; i < 256; ++i) batches.emplace_back(128).Encode(RandomBids(random, state.range(0)), std::array{0U});
  std::vector<ValueState::Handle> handles;
  size_t next = 0;
  MeasureBatches(state, [&](const Batch& /*bids*/) {
    WEIR_CHECK(table.Find(batches[next++ % batches.size()], Access::kWrite, handles).ok());
    for (const ValueState::Handle handle : handles) table.Put(handle, "12345678");
  });
}

// What a checkpoint does first with a million changed keys: numbers, or texts that begin alike.
void SortChanges(benchmark::State& state, uint32_t column) {
  std::mt19937_64 random(1);
  std::vector<Keys> batches;
  for (size_t i = 0; i < 256; ++i)
    batches.emplace_back(128).Encode(RandomBids(random, 100'000'000), std::array{column});
  size_t changes = 0;
  while (state.KeepRunning()) {
    ChangeSet run(ChangeSet::Values::kCopied);
    for (const Keys& keys : batches) {
      for (size_t i = 0; i < keys.size(); ++i)
        run.Put({KeyPrefix::OfValue(keys.group(i), keys.hash(i)).view(), keys[i]}, {"12345678"}, /*hides=*/false);
    }
    WEIR_CHECK(run.ForEachInOrder([](const DiskEntry& /*entry*/) { return OkStatus(); }).ok());
    changes += run.size();
  }
  state.SetItemsProcessed(static_cast<int64_t>(changes));
}

BENCHMARK(HashKeys);
BENCHMARK(EncodeForState);
BENCHMARK(CrossTheWire);
BENCHMARK_CAPTURE(CallFunction, remainder, "%", 0, MakeInteger(123, Type::BigInt()));
BENCHMARK_CAPTURE(CallFunction, like, "LIKE", 1, MakeText("%/item?id=1%"));
BENCHMARK_CAPTURE(CallFunction, regexp_extract, "REGEXP_EXTRACT", 1, MakeText("id=[0-9]+"));
BENCHMARK_CAPTURE(CallFunction, date_format, "DATE_FORMAT", 2, MakeText("yyyy-MM-dd"));
BENCHMARK(ProbeState)->Arg(1000)->Arg(1'000'000);
BENCHMARK_CAPTURE(SortChanges, numbers, 0);
BENCHMARK_CAPTURE(SortChanges, texts, 1);

}  // namespace

}  // namespace weir
