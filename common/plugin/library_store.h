// Users' libraries travel from the coordinator to workers through the job's checkpoint directory, so
// that neither its record nor its deployments carry them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/storage/file_system.h"
#include "weir/v1/job_graph.pb.h"

namespace weir {

inline constexpr size_t kMaxLibraryBytes = size_t{256} << 20;

std::string DigestOf(std::string_view content);

// InvalidArgument unless each library of a submitted graph has the content that its digest names.
Status CheckLibraries(const v1::JobGraph& graph);

// Moves the contents out of the graph.
std::vector<std::string> TakeLibraries(v1::JobGraph& graph);

// Durable once OK, and safe to repeat: the file is named by its digest.
Status StoreLibrary(FileSystem& files, const std::string& checkpoint_dir, std::string_view content);
// DataLoss if it is missing or damaged.
StatusOr<std::string> FetchLibrary(FileSystem& files, const std::string& checkpoint_dir, const v1::Library& library);

}  // namespace weir
