// Describes the API, from the tables of methods and of job options.
#pragma once

#include <string>

namespace jobmill::web {

// OpenAPI 3.1, as JSON.
std::string describe_api();

}  // namespace jobmill::web
