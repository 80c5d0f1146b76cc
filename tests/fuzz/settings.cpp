// A settings file, an env_file, and single values.
#include "settings/settings.hpp"

#include "fuzz.hpp"

using namespace jobmill;

void try_input(std::string_view input) {
  if (input.starts_with('=')) {
    settings::parse_env_file(input.substr(1), "env");
  } else if (input.starts_with('<')) {
    const Duration duration = parse_duration(input.substr(1));
    require(duration >= Duration::zero() && duration <= kLongestDuration);
  } else if (!input.contains("env_file")) {  // which would open any file
    const settings::Settings parsed = settings::parse(std::string(input), "/settings.yaml");
    require(parsed.pool.min_threads.resolve(parsed.pool.tasks_per_request) <=
            parsed.pool.max_threads);
  }
}
