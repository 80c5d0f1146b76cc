// Built once for each VERSION, to tell old code from new. Its settings can spoil its start.
#include "gate.hpp"

namespace {

struct State {
  explicit State(const nlohmann::json& given) : settings(given) {
    trace(settings, "starting");
    const std::string gate = settings.value("gate", "/");
    while (::access(gate.c_str(), F_OK) != 0) ::usleep(2000);
    if (settings.contains("refuse")) throw std::runtime_error(settings["refuse"]);
    if (::access(settings.value("abort_if", "").c_str(), F_OK) == 0) std::abort();
  }

  nlohmann::json settings;
};

class Version : public jobmill::Task {
 public:
  explicit Version(const nlohmann::json& args) : args_(args) {}

  bool run() override {
    pass_gate(args_, *this);
    const char* variable = std::getenv(args_.value("variable", "").c_str());
    set_result({{"version", VERSION},
                {"settings", jobmill::plugin_state<State>().settings},
                {"variable", variable != nullptr ? nlohmann::json(variable) : nullptr}});
    return true;
  }

 private:
  const nlohmann::json& args_;
};

}  // namespace

JOBMILL_PLUGIN(State);
JOBMILL_TASK(Version, "version");
