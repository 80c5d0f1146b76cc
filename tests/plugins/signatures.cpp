// Functions with each kind of parameter, and tasks that crash in ways that a backtrace must
// explain.
#include <jobmill/task.hpp>

namespace {

using nlohmann::json;

json pack(const jobmill::Bytes& data, int level, const std::optional<std::string>& note) {
  return {{"size", data.size()}, {"level", level}, {"note", note ? json(*note) : json()}};
}

struct Crop {
  int width = 64;
  std::string name;
  jobmill::Bytes mask;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Crop, width, name, mask)

Crop crop(Crop given) { return given; }

struct Size {
  double x;
  double y;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Size, x, y)

double area(Size size) { return size.x * size.y; }

// Its to_json() would crash on an empty one, so nothing may make one while the plugin loads.
struct Line {
  std::vector<int> points;
};
void from_json(const json& given, Line& line) { given.at("points").get_to(line.points); }
void to_json(json& written, const Line& line) {
  if (line.points.empty()) std::abort();
  written = {{"points", line.points}};
}
int first_point(const Line& line) { return line.points.front(); }

std::string where(const std::optional<std::filesystem::path>& path) { return path.value_or("-"); }
jobmill::Bytes zeros(std::size_t count) { return std::string(count, '\0'); }
int twice(int number) { return 2 * number; }

// Each level takes a little over 1 KiB of stack.
int descend(int levels) {  // NOLINT(misc-no-recursion)
  std::array<volatile char, 1024> frame{};
  return levels == 0 ? 0 : descend(levels - 1) + 1 + frame[0];
}

}  // namespace

JOBMILL_FUNCTION(pack, "pack", "data", jobmill::parameter("level", 3), "note");
JOBMILL_FUNCTION(pack, "pack_hard", "data", jobmill::parameter("level", 19), "note");
JOBMILL_FUNCTION(crop, "crop");
JOBMILL_MEMBERS("crop", Crop);
JOBMILL_FUNCTION(area, "area");
JOBMILL_MEMBERS("area", Size);
JOBMILL_FUNCTION(first_point, "first_point");
JOBMILL_FUNCTION(where, "where", "path");
JOBMILL_FUNCTION(zeros, "zeros", "count");
JOBMILL_FUNCTION(twice, "twice");
JOBMILL_FUNCTION(descend, "descend", "levels");
