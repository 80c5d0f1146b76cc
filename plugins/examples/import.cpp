#include <fstream>
#include <jobmill/task.hpp>

// Your own work for one row goes here.
std::string import_row(int number, const std::string& row) {
  if (!row.contains('@')) {
    throw jobmill::PermanentError("line " + std::to_string(number) + " has no address");
  }
  return row.substr(0, row.find(','));
}
JOBMILL_FUNCTION(import_row, "import_row", "number", "row");

nlohmann::json import_csv(const std::filesystem::path& path) {
  auto& job = jobmill::this_job();
  std::ifstream file(path);
  std::string row;
  if (!std::getline(file, row)) throw jobmill::PermanentError("no header in " + path.string());
  for (int number = 2; std::getline(file, row); ++number) {
    if (row.ends_with('\r')) row.pop_back();
    if (!row.empty()) job.spawn("import_row", {{"number", number}, {"row", row}});
  }
  const auto rows = job.gather();
  std::vector<std::string> faults;
  rows.for_each_outcome([&faults](const nlohmann::json& outcome) {
    if (outcome.contains("error")) faults.push_back(outcome["error"]["message"]);
  });
  return {{"imported", rows.succeeded}, {"faults", faults}};
}
JOBMILL_FUNCTION(import_csv, "import_csv", "path");
