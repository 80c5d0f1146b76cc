// Turns a plain function into a task that takes its arguments by position or by name.
#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <jobmill/checked.hpp>
#include <jobmill/registry.hpp>
#include <tuple>

namespace jobmill::detail {

template <typename Type>
inline constexpr bool kIsReadable = requires(nlohmann::json json) { json.get<Type>(); };
template <typename Type>
inline constexpr bool kIsReadable<std::optional<Type>> = kIsReadable<Type>;

template <typename Signature>
struct Parameters;

template <typename Result, typename... Arguments>
struct Parameters<std::function<Result(Arguments...)>> {
  using Tuple = std::tuple<std::decay_t<Arguments>...>;
  static constexpr bool kReadable = (kIsReadable<std::decay_t<Arguments>> && ...);
  static constexpr bool kWritable =
      std::is_void_v<Result> || std::is_constructible_v<nlohmann::json, Result>;

  static std::vector<Parameter> unnamed() { return {parameter<std::decay_t<Arguments>>("")...}; }
};

template <auto kFunction>
using ParametersOf = Parameters<decltype(std::function(kFunction))>;

// `Use` sets apart two tasks that are one function with other names or defaults.
template <auto kFunction, typename Use>
class FunctionTask final : public Task {
 public:
  using Tuple = typename ParametersOf<kFunction>::Tuple;
  static constexpr std::size_t kCount = std::tuple_size_v<Tuple>;

  static std::vector<Parameter>& parameters() {
    static std::vector<Parameter> all = ParametersOf<kFunction>::unnamed();
    return all;
  }

  explicit FunctionTask(const nlohmann::json& args) : args_(args) {}

  bool run() override {
    if constexpr (kCount == 1) {
      using Only = std::tuple_element_t<0, Tuple>;
      if constexpr (std::is_class_v<Only> && !kIsOptional<Only>) {
        if (!named() && args_.is_object() && could_be_object()) {
          call(Tuple{whole_object<Only>()});
          return true;
        }
      }
    }
    check_shape();
    call(arguments(std::make_index_sequence<kCount>()));
    return true;
  }

 private:
  static bool named() { return kCount == 0 || !parameters().front().name.empty(); }

  static bool could_be_object() {
    const std::string& type = parameters().front().type;
    return type.empty() || type == "object";
  }

  // Those that are left out of a list are the last ones.
  static std::size_t least_in_list() {
    std::size_t least = kCount;
    while (least > 0 && parameters()[least - 1].is_required == false) --least;
    return least;
  }

  void check_shape() const {
    if (args_.is_array() && args_.size() <= kCount && args_.size() >= least_in_list()) return;
    if (!args_.is_object() || !named()) {
      const std::size_t least = least_in_list();
      throw PermanentError("the arguments must be a list of " +
                           (least < kCount ? std::to_string(least) + " to " : "") +
                           std::to_string(kCount) + (named() ? ", or an object" : ""));
    }
    for (const auto& member : args_.items()) {
      if (std::ranges::find(parameters(), member.key(), &Parameter::name) == parameters().end()) {
        throw PermanentError("unknown argument '" + member.key() + "'");
      }
    }
  }

  template <typename Struct>
  Struct whole_object() const {
    try {
      return read<Struct>(args_, "", "the arguments");
    } catch (const PermanentError& error) {
      throw PermanentError(error.what() + advice_for_members<Struct>(args_));
    }
  }

  template <std::size_t... kIndex>
  Tuple arguments(std::index_sequence<kIndex...> /*indexes*/) const {
    return Tuple{argument<std::tuple_element_t<kIndex, Tuple>>(kIndex)...};
  }

  template <typename Type>
  Type argument(std::size_t index) const {
    const Parameter& declared = parameters()[index];
    const std::string& name = declared.name;
    const std::string what = "argument '" + (named() ? name : std::to_string(index + 1)) + "'";
    if (args_.is_array() && index < args_.size()) return read<Type>(args_[index], "", what);
    if (args_.is_object() && args_.contains(name)) return read<Type>(args_[name], name, what);
    if (declared.default_value) {
      return read<Type>(*declared.default_value, "", "the default of " + what);
    }
    if constexpr (kIsOptional<Type>) return std::nullopt;
    throw PermanentError("missing " + what);
  }

  // `key` is empty unless the caller gave the value by name.
  template <typename Type>
  Type read(const nlohmann::json& value, const std::string& key, const std::string& what) const {
    if constexpr (kIsOptional<Type>) {
      if (value.is_null()) return std::nullopt;
      return read<typename Type::value_type>(value, key, what);
    } else if constexpr (std::is_same_v<Type, std::filesystem::path>) {
      return path_in(value, what);
    } else if constexpr (std::is_same_v<Type, std::vector<std::filesystem::path>>) {
      Type paths;
      for (const auto& element : read<nlohmann::json::array_t>(value, key, what)) {
        paths.push_back(path_in(element, what));
      }
      return paths;
    } else {
      return key.empty() ? checked_value<Type>(value, what) : read_member<Type>(value, key, what);
    }
  }

  std::filesystem::path path_in(const nlohmann::json& value, const std::string& what) const {
    const auto path = checked_value<std::string>(value, what);
    if (path.empty()) throw PermanentError(what + ": the path is empty");
    return resolve(path);
  }

  void call(Tuple values) {
    if constexpr (std::is_void_v<decltype(std::apply(kFunction, std::move(values)))>) {
      std::apply(kFunction, std::move(values));
    } else {
      set_result(nlohmann::json(std::apply(kFunction, std::move(values))));
    }
  }

  const nlohmann::json& args_;
};

// The types are the function's own, whatever the names say.
inline void give_names(std::vector<Parameter>& parameters, const std::vector<Parameter>& names) {
  for (std::size_t index = 0; index < names.size(); ++index) {
    parameters[index].name = names[index].name;
    parameters[index].default_value = names[index].default_value;
    if (names[index].default_value) parameters[index].is_required = false;
  }
}

template <auto kFunction, typename Use, typename... Names>
bool register_function(Use /*use*/, const char* name, Names... parameter_names) {
  using Traits = ParametersOf<kFunction>;
  constexpr bool names_fit =
      sizeof...(Names) == 0 || sizeof...(Names) == std::tuple_size_v<typename Traits::Tuple>;
  static_assert(names_fit, "JOBMILL_FUNCTION: give a name for each parameter, or none");
  static_assert(Traits::kReadable, "JOBMILL_FUNCTION: a parameter cannot be read from JSON");
  static_assert(Traits::kWritable, "JOBMILL_FUNCTION: the result cannot be written as JSON");
  if constexpr (names_fit && Traits::kReadable && Traits::kWritable) {
    using Made = FunctionTask<kFunction, Use>;
    give_names(Made::parameters(), {Parameter(std::move(parameter_names))...});
    register_task<Made>(name);
    if (sizeof...(Names) == Made::kCount) {
      registry().parameter_listers.try_emplace(name, Made::parameters);
    }
  }
  return true;
}

}  // namespace jobmill::detail
