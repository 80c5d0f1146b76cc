#include <csignal>
#include <iostream>

#include "base/error.hpp"
#include "base/exit_codes.hpp"
#include "base/text.hpp"
#include "io/log.hpp"
#include "web/server.hpp"

int main(int argc, char** argv) {
  using namespace jobmill;
  web::Invocation invocation;
  bool wants_help = false;
  bool wants_version = false;
  OptionParser parser;
  invocation.options.declare(parser);
  parser.option("--socket", "PATH", "The daemon's; default: as for jobmill",
                invocation.socket_path);
  parser.flag("--own-login", "Print a one-time login that has this user's rights",
              invocation.has_own_login);
  parser.flag("-h,--help", "Show this", wants_help);
  parser.flag("--version", "Show the version", wants_version);
  try {
    const auto operands =
        parser.read({argv + 1, argv + argc}, OptionParser::Order::kOptionsAnywhere);
    if (!operands.before_mark.empty() || !operands.after_mark.empty()) {
      throw Error("it takes only options");
    }
    if (wants_help) {
      std::cout << "Serves Jobmill's HTTP API and dashboard.\n\nUsage: jobmill-web [OPTION]..."
                << parser.describe() << '\n';
    } else if (wants_version) {
      std::cout << "jobmill-web " JOBMILL_VERSION "\n";
    } else {
      std::signal(SIGPIPE, SIG_IGN);
      log::configure("info", false);
      web::serve(invocation);
    }
  } catch (const std::runtime_error& error) {
    std::cerr << "jobmill-web: " << printable(error.what()) << '\n';
    return dynamic_cast<const Error*>(&error) != nullptr ? kWrongUsage : kFailure;
  }
  return kSuccess;
}
