// A report as JSON, as a ClassAd and as text.

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "cgleash/report.hpp"
#include "cgleash/text.hpp"

namespace cgleash {
namespace {

using Document = nlohmann::ordered_json;

template <typename Value>
Document to_document(const Value& value) {
  if constexpr (HasFields<Value>) {
    Document::object_t object;
    object.reserve(std::tuple_size_v<decltype(Value::fields_of(value))>);
    for_each_field(value, [&](auto key, auto& member) { object.emplace_back(key, to_document(member)); });
    return object;
  } else if constexpr (requires { value.has_value(); }) {
    return value ? to_document(*value) : Document();
  } else if constexpr (std::is_enum_v<Value>) {
    return name(value);
  } else if constexpr (std::is_same_v<Value, Bytes>) {
    return value.count;
  } else if constexpr (std::is_same_v<Value, Seconds>) {
    return std::round(value.count() * 1000) / 1000;
  } else if constexpr (std::is_arithmetic_v<Value> || std::is_same_v<Value, std::string>) {
    return value;
  } else {
    Document list = Document::array();
    for (const auto& item : value) list.push_back(to_document(item));
    return list;
  }
}

std::string camel_case(std::string_view key) {
  std::string name;
  for (const auto word : split(key, "_")) {
    name.append(1, static_cast<char>(word[0] - 'a' + 'A')).append(word.substr(1));
  }
  return name;
}

std::string classad_string(std::string_view text) {
  // In this form \" is the only escape, so a backslash before a quote cannot be written as itself.
  const std::string line = printable(text);
  std::string literal = "\"";
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '"') literal += '\\';
    literal += line[i];
    if (line[i] == '\\' && (i + 1 == line.size() || line[i + 1] == '"')) literal += "x5c";
  }
  return literal + '"';
}

std::string classad_value(const Document& field) {
  if (field.is_null()) return "undefined";
  if (field.is_string()) return classad_string(field.get_ref<const std::string&>());
  if (field.is_primitive()) return field.dump();
  std::vector<std::string> items;
  for (const auto& [key, item] : field.items()) {
    items.push_back(field.is_array() ? classad_value(item) : camel_case(key) + " = " + classad_value(item));
  }
  const std::string list = fmt::format("{}", fmt::join(items, field.is_array() ? ", " : "; "));
  return field.is_array() ? "{" + list + "}" : "[" + list + "]";
}

std::string text_value(std::string_view key, const Document& field) {
  if (field.is_null()) return "-";
  if (field.is_boolean()) return field.get<bool>() ? "yes" : "no";
  if (field.is_number()) return key.ends_with("bytes") ? human({field.get<std::int64_t>()}) : field.dump();
  if (field.is_string()) {
    const auto& text = field.get_ref<const std::string&>();
    const bool plain = !text.empty() && text.find_first_of(" \"\\") == std::string::npos;
    return key == "command" && !plain ? in_quotes(text) : printable(text);
  }
  const std::string separator = field.is_object() || key == "command" ? " " : fmt::format("\n{:20}", "");
  std::vector<std::string> items;
  for (const auto& [name, item] : field.items()) {
    items.push_back(text_value(field.is_object() ? name : key, item));
  }
  return items.empty() ? "-" : fmt::format("{}", fmt::join(items, separator));
}

// The fields of the three large groups have names of their own; any other takes its group's as a prefix.
std::string render(const Document& group, Format format, const std::string& prefix = "") {
  if (format == Format::json) return group.dump(2, ' ', false, Document::error_handler_t::replace) + "\n";
  std::string text;
  for (const auto& [name, field] : group.items()) {
    const std::string key = prefix + name;
    if (field.is_object()) {
      text += render(field, format, has_word("job limits memory", name) ? prefix : key + "_");
    } else if (format == Format::classad) {
      text += fmt::format("{} = {}\n", camel_case(key), classad_value(field));
    } else {
      auto words = split(key, "_");
      std::erase(words, "bytes");
      text += fmt::format("{:19} {}\n", fmt::format("{}:", fmt::join(words, " ")), text_value(key, field));
    }
  }
  return text;
}

}  // namespace

std::string render(const Report& report, Format format) { return render(to_document(report), format); }

// The attributes of these two go into a machine ad, among everybody else's.
std::string render(const LiveFigures& figures, Format format) {
  return render(to_document(figures), format, format == Format::classad ? "cgleash_job_" : "");
}

std::string render(const Survey& survey, Format format) {
  return render(to_document(survey), format, format == Format::classad ? "cgleash_" : "");
}

}  // namespace cgleash
