#include <cstdio>

#include "base/exit_codes.hpp"
#include "foreign/host.hpp"
#include "runner/runner.hpp"
#include "runner/try.hpp"

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 6 && words[0] == "--try") {
    const auto args = jobmill::read_file(words[3]);
    const auto settings = jobmill::read_file(words[4]);
    if (args && settings) {
      return jobmill::runner::try_task(words[1], words[2], *args, *settings, words[5] == "raw");
    }
  }
  if (words.size() == 4 && words[0] == "--crashed") {
    return jobmill::runner::print_crash(words[1], words[2], words[3]);
  }
  // The plugin's name follows, only for ps to show.
  if (words.size() == 2 && words[0] == "--serve") jobmill::runner::Runner().serve();
  if (words.size() == 2 && words[0] == "--host") jobmill::foreign::Host().serve();
  if (words.size() == 1 && words[0] == "--clean-up") jobmill::runner::kill_descendants_and_exit();
  std::fputs("jobmill-runner is started by jobmilld and by `jobmill try`.\n", stderr);
  return jobmill::kWrongUsage;
}
