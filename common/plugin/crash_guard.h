// Says whose code it was when users' code crashes the process.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

namespace weir {

// What a thread is running.
struct Suspect {
  std::string job_id;
  uint32_t attempt = 0;
  // Such as an operator's name.
  std::string place;
};

// While this lasts, a crash of this thread is laid to `suspect`, which outlives it. Scopes nest.
class CrashScope {
 public:
  explicit CrashScope(const Suspect* suspect);
  CrashScope(const CrashScope&) = delete;
  CrashScope& operator=(const CrashScope&) = delete;
  ~CrashScope();

  // Null outside any scope.
  static const Suspect* Current();

 private:
  const Suspect* outer_;
};

// From now on, a crash inside a scope prints its suspect before the process dies. May be repeated.
void GuardAgainstCrashes();

// `report` is then also called, on a thread of its own, with the suspect and a sentence. The process
// dies when it returns, or after a few seconds. A later call replaces it, and it may be null.
void ReportCrashesTo(std::function<void(const Suspect&, const std::string& what)> report);

}  // namespace weir
