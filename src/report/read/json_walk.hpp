// JSON as a stream of values, each with its path, so that no reader builds a tree.
#pragma once

#include <cstddef>
#include <functional>
#include <istream>
#include <string_view>

namespace cgleash::report {

constexpr std::size_t json_depth_limit = 32;

struct JsonValue {
  enum class Kind { null, boolean, number, string, array, object };
  Kind kind = Kind::null;
  double number = 0;  // 0 or 1 for a boolean.
  std::string_view text;
};

// Paths are spelt as in jq: ".job.command[]". An array or object is visited before its members.
// A key that could be mistaken for a path, or is very long, is spelt "?".
using JsonVisitor = std::function<void(std::string_view path, const JsonValue& value)>;

// The text must be one value. Throws a Failure on bad syntax or too much nesting.
void walk_json(std::string_view text, const JsonVisitor& visit);

// Reads one value, and leaves what follows it in the stream.
void walk_json(std::istream& stream, const JsonVisitor& visit);

}  // namespace cgleash::report
