// Plugins, settings and env_files decide what runs with the daemon's rights, so the daemon takes
// none that another ordinary user could have written.
#pragma once

#include <sys/stat.h>

#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace jobmill::settings {

// Everything here throws Error.
class Trust {
 public:
  // Root, this user, and the owner of Jobmill's own programs, who could replace those as well.
  Trust();
  void add(uid_t user) { users_.push_back(user); }

  // The whole of a file, if nobody else could have changed it or put it there.
  std::string read(const std::string& path) const;
  // Where it matters which files a folder holds, others may not even add one.
  void check_folder(const std::string& path) const;

 private:
  void check_owner(const struct stat& status, const std::string& path) const;
  void check_writers(const struct stat& status, const std::string& path) const;
  void check_place(const std::string& path) const;

  std::vector<uid_t> users_;
};

}  // namespace jobmill::settings
