// JSON is read a record at a time, so a long array of them takes no more memory than one does.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace cgleash::report {

using Json = nlohmann::json;

// The text of one record, which may come in pieces.
class JsonText {
 public:
  std::string text;

  // Moves `input` into the text, up to the bracket that closes the record. Tells whether that came.
  bool take(std::string_view& input);

  // Throws a Failure on bad syntax or too much nesting.
  [[nodiscard]] Json parse() const;

 private:
  int depth_ = 0;
  int deepest_ = 0;
  bool in_string_ = false;
};

}  // namespace cgleash::report
