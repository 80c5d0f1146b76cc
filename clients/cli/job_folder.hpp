// The folder that a job's relative paths start from: --cwd, or else the caller's.
#pragma once

#include <string>

#include "cli/session.hpp"

namespace jobmill::cli {

class JobFolder {
 public:
  // Throws Error.
  void choose(const std::string& folder);

  // Of a folder that has been removed, the name under which nothing can be found.
  std::string path() const;

  // Throws Error if the task is a command that would run elsewhere than the caller means.
  // `has_callbacks` says that the folder has other users.
  void check(Session& session, const std::string& task, bool has_callbacks) const;

 private:
  std::string chosen_;
};

}  // namespace jobmill::cli
