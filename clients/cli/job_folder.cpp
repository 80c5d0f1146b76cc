#include "cli/job_folder.hpp"

#include <filesystem>

#include "base/error.hpp"
#include "base/exec_task.hpp"
#include "base/text.hpp"

namespace jobmill::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFolderIsGone =
    "the current folder has been removed; change to another, or give --cwd an absolute path";

bool current_folder_is_gone() {
  std::error_code error;
  return fs::current_path(error).empty();
}

}  // namespace

void JobFolder::choose(const std::string& folder) {
  if (!folder.starts_with('/') && current_folder_is_gone()) throw Error(kFolderIsGone);
  chosen_ = fs::absolute(folder);
}

std::string JobFolder::path() const {
  if (!chosen_.empty()) return chosen_;
  std::error_code error;
  std::string here = fs::current_path(error);
  return error ? fs::read_symlink("/proc/self/cwd").string() : here;  // ends with " (deleted)"
}

void JobFolder::check(Session& session, const std::string& task, bool has_callbacks) const {
  const bool is_gone = chosen_.empty() && current_folder_is_gone();
  const bool may_be_ignored = !chosen_.empty() && task != kExecTask && !has_callbacks;
  if (!is_gone && !may_be_ignored) return;

  const Reply listing = session.call("tasks");
  for (const JsonView entry : listing["tasks"].elements()) {
    if (entry["name"].string() != task || !entry["command"].is_true()) continue;
    const bool takes_folder = entry["takes_cwd"].is_true();
    if (is_gone && takes_folder) throw Error(kFolderIsGone);
    if (may_be_ignored && !takes_folder) {
      throw Error("--cwd has no effect: the settings choose the folder of " + quoted_name(task));
    }
  }
}

}  // namespace jobmill::cli
