// The bytes of a plugin, where nothing changes them under a runner. perf and gdb find symbols by
// the path of what a process has mapped, so the copy is a file where one can be had: in a folder of
// its own, which goes with it. Otherwise it is in sealed memory, which serves as well.
#pragma once

#include <filesystem>
#include <string_view>

#include "base/descriptor.hpp"

namespace jobmill::supervisor {

class PrivateCopy {
 public:
  // With no `parent` it is in memory. Throws std::system_error.
  PrivateCopy(const std::filesystem::path& parent, const std::string& name,
              std::string_view content);
  PrivateCopy(const PrivateCopy&) = delete;
  PrivateCopy& operator=(const PrivateCopy&) = delete;
  ~PrivateCopy() { remove_folder(); }

  int descriptor() const { return file_.get(); }

 private:
  bool write_file(const std::filesystem::path& parent, const std::string& name,
                  std::string_view content);
  void remove_folder();

  std::filesystem::path folder_;
  Descriptor file_;
};

}  // namespace jobmill::supervisor
