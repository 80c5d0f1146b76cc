// Keeps echo jobs in flight through the C++ client library.
//   client address=PATH in_flight=N bytes=N jobs=N milliseconds=N
#include <jobmill/client.hpp>

#include "ledger.hpp"
#include "workloads.hpp"

namespace bench {
namespace {

Figures run_client(const Options& options) {
  Ledger ledger(options);
  jobmill::client::Client client(options.text("address"));
  const std::size_t window = options.count("in_flight", 2048);
  jobmill::client::Job job{.task = "echo"};
  ledger.begin();
  while (!ledger.is_settled()) {
    const std::size_t count = std::min(window - client.in_flight(), ledger.left_to_start());
    for (std::size_t made = 0; made < count; ++made) {
      job.args_text.assign("\"").append(ledger.payload(ledger.start())).append("\"");
      client.run(job);
    }
    do {
      const auto result = client.collect();
      if (!result) break;
      require(result->ok(), "a job failed:", result->json().text());
      const std::string_view quoted = result->value_text();
      ledger.finish(quoted.substr(1, quoted.size() - 2));
    } while (client.in_flight() > window * 3 / 4);
  }
  Figures figures = ledger.figures();
  figures["cpu"] = jobmill::to_seconds(cpu_time(CLOCK_PROCESS_CPUTIME_ID));
  return figures;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::drive(argc, argv, bench::run_client); }
