#include <filesystem>
#include <jobmill/task.hpp>

// The bytes under a folder, with a job for each folder.
std::uintmax_t crawl(const std::filesystem::path& folder) {
  auto& job = jobmill::this_job();
  std::uintmax_t bytes = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.is_symlink()) continue;
    if (entry.is_regular_file()) bytes += entry.file_size();
    if (entry.is_directory()) job.spawn("crawl", {{"folder", entry.path()}});
  }
  const auto children = job.gather();
  if (children.failed + children.cancelled > 0) {
    throw jobmill::PermanentError("some folders under " + folder.string() + " were not read");
  }
  children.for_each_outcome(
      [&bytes](const nlohmann::json& child) { bytes += child["value"].get<std::uintmax_t>(); });
  return bytes;
}
JOBMILL_FUNCTION(crawl, "crawl", "folder");
