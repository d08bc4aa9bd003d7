// What each fuzzer defines, for libFuzzer or replay.cc to call.
#pragma once

#include <cstddef>
#include <cstdint>

// It crashes if the input shows a fault, and otherwise gives 0.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);
