#include "report/read/json_walk.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "cgleash/text.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

using Kind = JsonValue::Kind;

class Walker final : public nlohmann::json::json_sax_t {
 public:
  explicit Walker(const JsonVisitor& visit) : visit_(visit) {}

  bool null() override { return emit({Kind::null}); }
  bool boolean(bool value) override { return emit({Kind::boolean, value ? 1.0 : 0.0}); }
  bool number_integer(std::int64_t value) override {
    return emit({Kind::number, static_cast<double>(value)});
  }
  bool number_unsigned(std::uint64_t value) override {
    return emit({Kind::number, static_cast<double>(value)});
  }
  bool number_float(double value, const std::string&) override { return emit({Kind::number, value}); }
  bool string(std::string& value) override { return emit({Kind::string, 0, value}); }
  bool binary(nlohmann::json::binary_t&) override { return false; }

  bool start_object(std::size_t) override { return enter(Kind::object, ""); }
  bool start_array(std::size_t) override { return enter(Kind::array, "[]"); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(std::string& name) override {
    // A path is looked up once for each value below it, so its length must be bounded.
    constexpr std::size_t longest_key = 64;
    const bool plain = name.size() <= longest_key &&
                       std::none_of(name.begin(), name.end(), [](char c) { return c == '.' || c == '['; });
    path_.resize(parents_.back());
    path_ += '.';
    path_ += plain ? std::string_view(name) : "?";
    return true;
  }

  bool parse_error(std::size_t, const std::string&, const nlohmann::json::exception& error) override {
    // The text starts with the exception's name in brackets, and may quote a token of any length.
    const std::string_view text = error.what();
    throw Failure("it is not valid JSON ({}).", clip(text.substr(text.find(' ') + 1), 200));
  }

 private:
  bool emit(const JsonValue& value) {
    visit_(path_, value);
    return true;
  }

  bool enter(Kind kind, std::string_view suffix) {
    if (parents_.size() == json_depth_limit) {
      throw Failure("it is nested deeper than the limit of {} levels.", json_depth_limit);
    }
    emit({kind});
    parents_.push_back(path_.size());
    path_ += suffix;
    return true;
  }

  bool leave() {
    path_.resize(parents_.back());
    parents_.pop_back();
    return true;
  }

  const JsonVisitor& visit_;
  std::string path_;
  std::vector<std::size_t> parents_;  // The length of each open container's own path.
};

}  // namespace

void walk_json(std::string_view text, const JsonVisitor& visit) {
  Walker walker(visit);
  nlohmann::json::sax_parse(text, &walker);
}

void walk_json(std::istream& stream, const JsonVisitor& visit) {
  Walker walker(visit);
  nlohmann::json::sax_parse(stream, &walker, nlohmann::json::input_format_t::json, /*strict=*/false);
}

}  // namespace cgleash::report
