// Turns a plain function into a task that takes its arguments by position or by name.
#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <jobmill/checked.hpp>
#include <jobmill/registry.hpp>
#include <tuple>

namespace jobmill::detail {

template <typename Signature>
struct Parameters;

template <typename Result, typename... Arguments>
struct Parameters<std::function<Result(Arguments...)>> {
  using Tuple = std::tuple<std::decay_t<Arguments>...>;
  static constexpr bool kReadable =
      (requires(nlohmann::json json) { json.get<std::decay_t<Arguments>>(); } && ...);
  static constexpr bool kWritable =
      std::is_void_v<Result> || std::is_constructible_v<nlohmann::json, Result>;
};

template <auto kFunction>
using ParametersOf = Parameters<decltype(std::function(kFunction))>;

template <auto kFunction>
class FunctionTask final : public Task {
 public:
  using Tuple = typename ParametersOf<kFunction>::Tuple;
  static constexpr std::size_t kCount = std::tuple_size_v<Tuple>;
  static inline std::array<std::string_view, kCount> names;

  explicit FunctionTask(const nlohmann::json& args) : args_(args) {}

  bool run() override {
    check_shape();
    call(std::make_index_sequence<kCount>());
    return true;
  }

 private:
  static bool named() { return kCount == 0 || !names.front().empty(); }

  void check_shape() const {
    if (args_.is_array() && args_.size() == kCount) return;
    if (!args_.is_object() || !named()) {
      throw PermanentError("the arguments must be a list of " + std::to_string(kCount) +
                           (named() ? ", or an object" : ""));
    }
    for (const auto& member : args_.items()) {
      if (std::find(names.begin(), names.end(), member.key()) == names.end()) {
        throw PermanentError("unknown argument '" + member.key() + "'");
      }
    }
  }

  template <std::size_t kIndex>
  auto argument() const {
    using Type = std::tuple_element_t<kIndex, Tuple>;
    const std::string name = named() ? std::string(names[kIndex]) : std::to_string(kIndex + 1);
    if (args_.is_object() && !args_.contains(name)) {
      throw PermanentError("missing argument '" + name + "'");
    }
    const nlohmann::json& value = args_.is_array() ? args_[kIndex] : args_[name];
    const std::string what = "argument '" + name + "'";
    if constexpr (std::is_same_v<Type, std::filesystem::path>) {
      return path_in(value, what);
    } else if constexpr (std::is_same_v<Type, std::vector<std::filesystem::path>>) {
      Type paths;
      for (const auto& element : checked_value<nlohmann::json::array_t>(value, what)) {
        paths.push_back(path_in(element, what));
      }
      return paths;
    } else {
      return checked_value<Type>(value, what);
    }
  }

  std::filesystem::path path_in(const nlohmann::json& value, const std::string& what) const {
    const auto path = checked_value<std::string>(value, what);
    if (path.empty()) throw PermanentError(what + ": the path is empty");
    return resolve(path);
  }

  template <std::size_t... kIndex>
  void call(std::index_sequence<kIndex...> /*indexes*/) {
    Tuple values{argument<kIndex>()...};
    if constexpr (std::is_void_v<decltype(std::apply(kFunction, std::move(values)))>) {
      std::apply(kFunction, std::move(values));
    } else {
      set_result(nlohmann::json(std::apply(kFunction, std::move(values))));
    }
  }

  const nlohmann::json& args_;
};

template <auto kFunction, typename... Names>
bool register_function(const char* name, Names... parameter_names) {
  using Traits = ParametersOf<kFunction>;
  constexpr bool names_fit =
      sizeof...(Names) == 0 || sizeof...(Names) == std::tuple_size_v<typename Traits::Tuple>;
  static_assert(names_fit, "JOBMILL_FUNCTION: give a name for each parameter, or none");
  static_assert(Traits::kReadable, "JOBMILL_FUNCTION: a parameter cannot be read from JSON");
  static_assert(Traits::kWritable, "JOBMILL_FUNCTION: the result cannot be written as JSON");
  if constexpr (names_fit && Traits::kReadable && Traits::kWritable) {
    FunctionTask<kFunction>::names = {parameter_names...};
    register_task<FunctionTask<kFunction>>(name);
  }
  return true;
}

}  // namespace jobmill::detail
