#include "web/openapi.hpp"

#include <nlohmann/json.hpp>

#include "base/job_options.hpp"
#include "base/methods.hpp"
#include "base/text.hpp"
#include "web/assets.hpp"

namespace jobmill::web {
namespace {

using Json = nlohmann::json;

Json named(std::string_view schema) {
  return {{"$ref", "#/components/schemas/" + std::string(schema)}};
}

// JSON Schema's own types stand for themselves.
Json schema_of(std::string_view type) {
  if (type == "any") return Json::object();
  if (type == "strings") return named("Strings");
  if (type == "user") return named("User");
  if (type == "time") return named("Time");
  return {{"type", type}};
}

Json schema_of(form::Integer /*form*/) { return schema_of("integer"); }
Json schema_of(form::Count /*form*/) { return {{"type", "integer"}, {"minimum", 0}}; }
Json schema_of(form::Seconds /*form*/) { return named("Seconds"); }
Json schema_of(form::Limit /*form*/) { return named("Seconds"); }
Json schema_of(form::Time /*form*/) { return named("Time"); }
Json schema_of(form::Deadline /*form*/) { return named("Deadline"); }
Json schema_of(form::Choice /*form*/) { return schema_of("boolean"); }
Json schema_of(form::Switch /*form*/) { return schema_of("boolean"); }
Json schema_of(form::Label /*form*/) { return schema_of("string"); }
Json schema_of(form::Folder /*form*/) { return named("Bytes"); }
Json schema_of(form::Backoff /*form*/) { return named("Backoff"); }
Json schema_of(form::Ids /*form*/) { return named("Strings"); }
Json schema_of(form::Amounts /*form*/) { return named("Amounts"); }
Json schema_of(form::Callback /*form*/) { return named("Callback"); }

void add_options(Json& object, bool only_of_schedules) {
  for_each_job_option([&](const JobOption& option, auto form, auto /*member*/) {
    if (only_of_schedules && !option.has(JobOption::kSchedule)) return;
    object["properties"][std::string(option.name)] = schema_of(form);
  });
}

void add_params(Json& object,
                std::string_view words) {  // NOLINT(misc-no-recursion): a set has words
  for (std::string_view word : split(words, ' ')) {
    if (word == "filter") {
      add_params(object, kFilterParams);
    } else if (word == "job" || word == "schedule") {
      add_params(object, "task:string! args:any");
      if (word == "job") add_params(object, "request_id:string admit_timeout:number");
      add_options(object, word == "schedule");
    } else if (!word.empty()) {
      const std::string name(word.substr(0, word.find(':')));
      if (word.ends_with('!')) object["required"].push_back(name);
      word.remove_suffix(word.ends_with('!') ? 1 : 0);
      object["properties"][name] = schema_of(word.substr(name.size() + 1));
    }
  }
}

Json params_of(std::string_view words) {
  Json object{{"type", "object"}, {"additionalProperties", false}, {"properties", Json::object()}};
  add_params(object, words);
  return object;
}

std::string_view who_may(Access access) {
  switch (access) {
    case Access::kAnyone:
      return "For every role.";
    case Access::kRead:
      return "For one's own jobs, and for everyone's from the role viewer up.";
    case Access::kSteer:
      return "For one's own jobs, and for everyone's from the role support up.";
    case Access::kOwn:
      return "For one's own jobs, and for everyone's with the role operator.";
    case Access::kJobs:
      return "Only for a running job, on the daemon's socket.";
    case Access::kOperators:
      return "For the role operator.";
    case Access::kOperatorsIfAnyParameter:
      break;
  }
  return "With any parameter, for the role operator.";
}

Json operation(std::string_view id, std::string_view summary, const Json& body,
               const Json& result) {
  const auto as_json = [](const Json& schema) {
    return Json{{"application/json", {{"schema", schema}}}};
  };
  Json content = as_json(result);
  content["application/x-ndjson"]["schema"]["anyOf"] = {named("Notification"), named("Refusal"),
                                                        result};
  return {{"operationId", id},
          {"summary", summary},
          {"requestBody", {{"content", as_json(body)}}},
          {"responses",
           {{"200",
             {{"description", "The result. As ndjson, each line is one of these."},
              {"content", content}}},
            {"default", {{"description", "A refusal."}, {"content", as_json(named("Refusal"))}}}}}};
}

}  // namespace

std::string describe_api() {
  Json schemas = Json::parse(result_schemas());
  add_options(schemas["Record"], false);
  schemas["Callback"] = params_of("job");

  Json paths;
  for (const MethodInfo& method : kMethods) {
    Json& post = paths["/api/" + std::string(method.name)]["post"];
    post = operation(method.name, method.summary, params_of(method.params), named(method.result));
    post["description"] = who_may(method.access);
  }
  Json& rpc = paths["/rpc"]["post"];
  rpc = operation("rpc", "JSON-RPC 2.0, with batches", named("Calls"), named("Replies"));
  rpc["requestBody"]["content"]["application/x-ndjson"]["schema"] = named("Calls");
  rpc["responses"]["204"]["description"] = "All the calls were notifications.";

  const Json bearer{{"type", "http"}, {"scheme", "bearer"}};
  return Json{{"openapi", "3.1.0"},
              {"info", {{"title", "Jobmill"}, {"version", JOBMILL_VERSION}}},
              {"paths", paths},
              {"security", Json::array({{{"token", Json::array()}}})},
              {"components", {{"schemas", schemas}, {"securitySchemes", {{"token", bearer}}}}}}
      .dump(1);
}

}  // namespace jobmill::web
