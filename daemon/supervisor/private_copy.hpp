// The bytes of a plugin, where nothing changes them under a runner. perf and gdb find symbols by
// the path of what a process has mapped, so a library's copy is a file in /dev/shm, in a folder of
// its own that goes with it. Where that will not do it is in sealed memory, which has no path.
#pragma once

#include <filesystem>
#include <string_view>

#include "base/descriptor.hpp"

namespace jobmill::supervisor {

class PrivateCopy {
 public:
  // Removes those that this user's dead daemons have left.
  static void remove_leftovers();

  // Throws std::system_error.
  PrivateCopy(const std::string& name, std::string_view content, bool is_library);
  PrivateCopy(const PrivateCopy&) = delete;
  PrivateCopy& operator=(const PrivateCopy&) = delete;
  ~PrivateCopy() { remove_folder(); }

  int descriptor() const { return file_.get(); }

 private:
  bool make_folder();
  bool write_file(const std::string& name, std::string_view content);
  void remove_folder();

  std::filesystem::path folder_;
  Descriptor lock_;  // on the folder, to show that it is no leftover
  Descriptor file_;
};

}  // namespace jobmill::supervisor
