// Makes one call again and again through the C++ client library, with nlohmann::json both ways.
//   calls address=PATH method=NAME params=FILE expected=TEXT milliseconds=N
#include <fstream>
#include <jobmill/client.hpp>

#include "driver.hpp"

namespace bench {
namespace {

Figures repeat_call(const Options& options) {
  jobmill::client::Client client(options.text("address"));
  const std::string method = options.text("method");
  const auto params = nlohmann::json::parse(std::ifstream(options.text("params")));
  const auto length = std::chrono::milliseconds(options.count("milliseconds"));
  nlohmann::json result;
  double calls = 0;
  const Instant start = Clock::now();
  for (; Clock::now() - start < length; ++calls) result = client.call(method, params);
  const double seconds = seconds_since(start);
  require(result.dump().contains(options.text("expected")), "a wrong result:", result.dump());
  return {{"each", seconds / calls}};
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::drive(argc, argv, bench::repeat_call); }
