// What a worker asks of the C library's allocator.
#pragma once

namespace weir {

// Makes it keep some freed memory. Batches come and go all the time, and each page that went back to the system in
// between would cost a fault.
void KeepFreedMemory();

// It would otherwise keep what a job has freed, in each of its threads' arenas.
void ReturnFreedMemory();

}  // namespace weir
