// A cron expression that is accepted has a next time, and it is later.
#include "schedules/cron.hpp"

#include "fuzz.hpp"

using namespace jobmill;

void try_input(std::string_view input) {
  const auto zone = schedules::Zone::named("Australia/Lord_Howe");
  const WallTime start(std::chrono::seconds(std::hash<std::string_view>()(input) % (1ULL << 32)));
  require(schedules::Cron(input).next_after(start, zone) > start);
}
