#include "common/plugin/library.h"

#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <map>

#include "common/base/bytes.h"
#include "common/base/mutex.h"
#include "common/base/strings.h"
#include "common/plugin/crash_guard.h"
#include "common/plugin/library_store.h"
#include "common/plugin/user_code.h"
#include "common/storage/session_files.h"

namespace weir {
namespace {

struct Loaded {
  Mutex mutex;
  // By digest.
  std::map<std::string, abi::Build*> entry_points ABSL_GUARDED_BY(mutex);
  std::multimap<std::string, std::weak_ptr<const Library>, std::less<>> by_id ABSL_GUARDED_BY(mutex);
};

Loaded& TheLoaded() {
  static Loaded& loaded = *new Loaded;
  return loaded;
}

Status CheckStamp(const abi::Stamp* stamp) {
  if (stamp == nullptr) return InvalidArgument("it has neither WEIR_JOB nor WEIR_FUNCTIONS, so it is not for Weir");
  if (stamp->version < abi::kOldestVersion || stamp->version > abi::kVersion) {
    return InvalidArgument(
        "it was built against the SDK of Weir {} (interface {}), but this is Weir {} (interface {}); build it again "
        "against this release's SDK",
        stamp->release, stamp->version, WEIR_VERSION, abi::kVersion);
  }
  if (std::string_view(stamp->standard_library) != abi::kStandardLibrary) {
    return InvalidArgument("it was built with {}, but Weir with {}; build it again with that", stamp->standard_library,
                           abi::kStandardLibrary);
  }
  return OkStatus();
}

// The loader maps a file's segments without asking whether they are there.
Status CheckWhole(std::string_view content) {
  if (!content.starts_with(ELFMAG)) return InvalidArgument("it is not a shared library");
  const auto holds = [&](uint64_t offset, uint64_t size) {
    return offset <= content.size() && size <= content.size() - offset;
  };
  bool whole = holds(0, sizeof(Elf64_Ehdr));
  const auto header = whole ? Load<Elf64_Ehdr>(content.data()) : Elf64_Ehdr{};
  whole = whole && holds(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  for (size_t i = 0; whole && i < header.e_phnum; ++i) {
    const auto segment = Load<Elf64_Phdr>(content.data() + header.e_phoff + (i * sizeof(Elf64_Phdr)));
    whole = holds(segment.p_offset, segment.p_filesz);
  }
  return whole ? OkStatus() : InvalidArgument("it is cut short; build or copy it again");
}

// It is loaded from memory, so that no file can change under it. The descriptor stays open, since the
// loader would take another library under the same number for this one.
StatusOr<abi::Build*> LoadCode(const std::string& name, std::string_view content) {
  WEIR_RETURN_IF_ERROR(CheckWhole(content));
  const int descriptor = memfd_create(name.substr(0, 200).c_str(), MFD_CLOEXEC);
  if (descriptor < 0) return SystemError(errno, "make room for", name);
  while (!content.empty()) {
    const ssize_t written = write(descriptor, content.data(), content.size());
    if (written < 0) {
      const int error = errno;
      close(descriptor);
      return SystemError(error, "make room for", name);
    }
    content.remove_prefix(written);
  }
  GuardAgainstCrashes();
  const std::string path = fmt::format("/proc/{}/fd/{}", getpid(), descriptor);
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    std::string_view reason = dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps it for each thread.
    if (reason.starts_with(path + ": ")) reason.remove_prefix(path.size() + 2);
    close(descriptor);
    return InvalidArgument("it cannot be loaded: {}", reason);
  }
  WEIR_RETURN_IF_ERROR(CheckStamp(static_cast<const abi::Stamp*>(dlsym(handle, "weir_stamp"))));
  void* build = dlsym(handle, "weir_build");
  if (build == nullptr) return InvalidArgument("it does not export weir_build");
  return reinterpret_cast<abi::Build*>(build);
}

// `content` is asked for only if the code is not loaded yet.
StatusOr<std::shared_ptr<const Library>> Instantiate(v1::Library description,
                                                     const std::function<StatusOr<std::string>()>& content) {
  Loaded& loaded = TheLoaded();
  const std::string name = Quoted(description.name());
  MutexLock lock(loaded.mutex);
  if (!loaded.entry_points.contains(description.digest())) {
    WEIR_ASSIGN_OR_RETURN(const std::string code, content());
    const StatusOr<abi::Build*> entry_point = LoadCode(description.name(), code);
    WEIR_RETURN_IF_ERROR(Annotate(entry_point.status(), name));
    loaded.entry_points[description.digest()] = *entry_point;
  }
  abi::Build* build = loaded.entry_points[description.digest()];
  lock.Unlock();

  std::unique_ptr<abi::Module> module;
  const std::vector<std::string> arguments(description.arguments().begin(), description.arguments().end());
  WEIR_RETURN_IF_ERROR(Annotate(RunUserCode([&] { module.reset(build(arguments)); }), name));
  auto library = std::make_shared<const Library>(std::move(description), std::move(module));
  lock.Lock();
  std::erase_if(loaded.by_id, [](const auto& entry) { return entry.second.expired(); });
  loaded.by_id.emplace(library->description().id(), library);
  return library;
}

}  // namespace

Library::Library(v1::Library description, std::unique_ptr<abi::Module> module)
    : description_(std::move(description)), module_(std::move(module)) {}

Library::~Library() = default;

StatusOr<std::shared_ptr<const Library>> Library::Read(const std::string& path, std::vector<std::string> arguments,
                                                       const Options& session) {
  WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<FileSystem> files, SessionFilesFor(path, session));
  WEIR_ASSIGN_OR_RETURN(const FileInfo file, files->Stat(path));
  if (file.size > kMaxLibraryBytes)
    return InvalidArgument("{} is larger than {} MB; strip it", Quoted(path), kMaxLibraryBytes >> 20);
  WEIR_ASSIGN_OR_RETURN(std::string content, files->ReadAll(path));
  v1::Library description;
  description.set_name(std::filesystem::path(path).filename().native());
  description.set_digest(DigestOf(content));
  description.set_content(content);
  std::string identity = description.digest();
  for (std::string& argument : arguments) {
    PutSized(identity, argument);
    description.add_arguments(std::move(argument));
  }
  description.set_id(DigestOf(identity));
  const Suspect loading{.place = "loading " + description.name()};
  const CrashScope scope(&loading);
  return Instantiate(std::move(description), [&] { return content; });
}

StatusOr<std::shared_ptr<const Library>> Library::Fetch(FileSystem& files, const std::string& checkpoint_dir,
                                                        const v1::Library& library) {
  if (StatusOr<std::shared_ptr<const Library>> held = Find(library.id()); held.ok()) return held;
  return Instantiate(library, [&] { return FetchLibrary(files, checkpoint_dir, library); });
}

StatusOr<std::shared_ptr<const Library>> Library::Find(std::string_view id) {
  Loaded& loaded = TheLoaded();
  const MutexLock lock(loaded.mutex);
  for (auto [entry, end] = loaded.by_id.equal_range(id); entry != end; ++entry) {
    if (std::shared_ptr<const Library> library = entry->second.lock()) return library;
  }
  return InvalidArgument("the job has no library with the id {}", Quoted(id));
}

}  // namespace weir
