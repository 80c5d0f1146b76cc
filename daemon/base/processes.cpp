#include "base/processes.hpp"

#include <dirent.h>

#include <cctype>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <set>

#include "base/descriptor.hpp"
#include "base/text.hpp"

namespace jobmill {
namespace {

std::vector<long> numbers_in(const std::string& path) {
  const std::string text = read_file(path).value_or("");
  std::vector<long> numbers;
  for (const std::string_view word : split(trimmed(text), ' ')) {
    if (!word.empty()) numbers.push_back(std::strtol(&word.front(), nullptr, 10));
  }
  return numbers;
}

}  // namespace

std::optional<ProcessStatus> read_process_status(const std::string& stat_path) {
  // Positions after the name, which may itself hold spaces and parentheses.
  enum Field { kState, kParent, kSession = 3, kFaults = 7, kThreads = 17 };
  const auto text = read_file(stat_path);
  const std::size_t name_end = text ? text->rfind(") ") : std::string::npos;
  if (name_end == std::string::npos) return std::nullopt;
  const auto fields = split(std::string_view(*text).substr(name_end + 2), ' ');
  if (fields.size() <= kThreads) return std::nullopt;
  const auto number = [](std::string_view at) { return std::atoi(&at.front()); };  // NOLINT
  return ProcessStatus{number(*text),
                       fields[kState][0],
                       number(fields[kParent]),
                       number(fields[kSession]),
                       number(fields[kThreads]),
                       std::strtol(&fields[kFaults].front(), nullptr, 10)};
}

std::vector<ProcessStatus> list_processes() {
  std::vector<ProcessStatus> processes;
  for (const pid_t pid : numbered_entries("/proc")) {
    const auto status = read_process_status("/proc/" + std::to_string(pid) + "/stat");
    if (status) processes.push_back(*status);
  }
  return processes;
}

std::size_t private_memory_of(pid_t pid) {
  enum Field { kResident = 1, kBackedByFiles };
  const auto pages = numbers_in("/proc/" + std::to_string(pid) + "/statm");
  if (pages.size() <= kBackedByFiles) return 0;
  return std::max(pages[kResident] - pages[kBackedByFiles], 0L) * ::getpagesize();
}

std::vector<int> numbered_entries(const std::string& folder) {
  std::vector<int> numbers;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(folder.c_str()), ::closedir);
  while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr) {
    if (std::isdigit(entry->d_name[0]) == 0) continue;
    numbers.push_back(static_cast<int>(std::strtol(entry->d_name, nullptr, 10)));
  }
  return numbers;
}

std::vector<pid_t> children_of(const std::string& thread_folder) {
  const auto numbers = numbers_in(thread_folder + "/children");
  return {numbers.begin(), numbers.end()};
}

Duration time_waited_for_cores(const std::string& thread_folder) {
  const auto nanoseconds = numbers_in(thread_folder + "/schedstat");  // running, then waiting
  return Duration(nanoseconds.size() > 1 ? nanoseconds[1] : 0);
}

Duration time_on_cores(const std::string& thread_folder) {
  const auto nanoseconds = numbers_in(thread_folder + "/schedstat");
  return Duration(nanoseconds.empty() ? 0 : nanoseconds[0]);
}

std::string folder_of_thread(pid_t thread, pid_t process) {
  return "/proc/" + (process == 0 ? "self" : std::to_string(process)) + "/task/" +
         std::to_string(thread);
}

bool has_in_environment(pid_t pid, std::string_view text) {
  const auto environment = read_file("/proc/" + std::to_string(pid) + "/environ");
  return environment && environment->contains(text);
}

std::optional<std::string> read_variable(pid_t pid, std::string_view name) {
  const auto environment = read_file("/proc/" + std::to_string(pid) + "/environ");
  if (!environment) return std::nullopt;
  const std::string start = std::string(name) + '=';
  for (const std::string_view entry : split(*environment, '\0')) {
    if (entry.starts_with(start)) return std::string(entry.substr(start.size()));
  }
  return std::nullopt;
}

std::vector<pid_t> find_families(const ProcessTest& is_root) {
  std::vector<pid_t> found;
  std::multimap<pid_t, pid_t> children;
  for (const ProcessStatus& process : list_processes()) {
    if (!is_alive(process)) continue;
    if (is_root(process)) {
      found.push_back(process.pid);
    } else {
      children.emplace(process.parent, process.pid);
    }
  }
  for (std::size_t next = 0; next < found.size(); ++next) {
    const auto [first, last] = children.equal_range(found[next]);
    for (auto child = first; child != last; ++child) found.push_back(child->second);
  }
  return found;
}

void kill_families(const ProcessTest& is_root) {
  kill_found([&is_root] { return find_families(is_root); });
}

void kill_found(const std::function<std::vector<pid_t>()>& find) {
  constexpr int kMostRounds = 100;
  std::set<pid_t> killed;
  for (int round = 0; round < kMostRounds; ++round) {
    const std::size_t before = killed.size();
    for (const pid_t pid : find()) {
      if (killed.insert(pid).second) ::kill(pid, SIGKILL);
    }
    if (killed.size() == before) return;
  }
}

std::string signal_name(int number) {
  const char* name = ::sigabbrev_np(number);
  return name != nullptr ? std::string("SIG") + name : "signal " + std::to_string(number);
}

}  // namespace jobmill
