// Prints the report's JSON Schema. The build installs what it prints.
#include <nlohmann/json.hpp>

#include "cgleash/files.hpp"
#include "cgleash/report.hpp"
#include "report/read/input.hpp"
#include "report/read/meanings.hpp"

namespace cgleash {
namespace {

using Json = nlohmann::ordered_json;

Json schema_of(const std::string&) { return {{"type", "string"}}; }
Json schema_of(bool) { return {{"type", "boolean"}}; }
Json schema_of(int) { return {{"type", "integer"}, {"minimum", 0}}; }
Json schema_of(Bytes) { return {{"type", "integer"}, {"minimum", 0}, {"maximum", unlimited.count}}; }
Json schema_of(Seconds) {
  return {{"type", "number"}, {"minimum", 0}, {"maximum", report::longest_time.count()}};
}
Json schema_of(Verdict) { return {{"enum", verdict_names}}; }
Json schema_of(Enforcement) { return {{"enum", enforcement_names}}; }
Json schema_of(NeedIs) { return {{"enum", need_is_names}}; }

template <HasFields Record>
Json schema_of(const Record& record);

template <typename Item>
Json schema_of(const std::vector<Item>&) {
  return {{"type", "array"}, {"items", schema_of(Item{})}};
}

template <typename Value>
Json schema_of(const std::optional<Value>&) {
  Json schema = schema_of(Value{});
  if (schema.contains("enum")) schema["enum"].push_back(nullptr);
  if (schema.contains("type")) schema["type"] = Json::array({schema["type"], "null"});
  return schema;
}

template <HasFields Record>
Json schema_of(const Record& record) {
  Json schema{{"type", "object"}};
  for_each_field(
      record, [&](auto name, auto& member) { schema["properties"][std::string(name)] = schema_of(member); });
  return schema;
}

// Says what each field below this one means, and which must be there.
void describe(Json& schema, const std::string& prefix) {
  if (schema.contains("items")) return describe(schema["items"], prefix);
  if (!schema.contains("properties")) return;
  Json required;
  for (const auto& [name, property] : schema["properties"].items()) {
    const auto* found = std::ranges::find(meanings, prefix + name, &Meaning::path);
    const Meaning meaning = found != meanings.end() ? *found : Meaning{};
    if (!meaning.text.empty()) property["description"] = meaning.text;
    if (!meaning.may_be_missing) required.push_back(name);
    describe(property, prefix + name + ".");
  }
  schema["required"] = required;
}

Json report_schema() {
  Json schema{{"$schema", "http://json-schema.org/draft-07/schema#"},
              {"title", "cgleash report, format " + std::to_string(report_format)},
              {"description",
               "What is unknown is null. Fields may be added within a format, so ignore those that you do "
               "not know."}};
  schema.update(schema_of(Report{}));
  describe(schema, "");

  // What the fields' types do not say.
  schema["properties"]["format"] = {{"const", report_format}};
  for (const char* date : {"started", "updated", "allocated"}) {
    schema["properties"]["job"]["properties"][date]["pattern"] =
        "^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}Z$";
  }
  for (std::size_t i = 0; i < verdict_names.size(); ++i) {
    if (!asked_too_little(static_cast<Verdict>(i))) continue;
    schema["if"]["properties"]["verdict"]["enum"].push_back(verdict_names.at(i));
  }
  schema["then"]["properties"]["hold"]["type"] = "object";
  schema["else"]["properties"]["hold"]["type"] = "null";
  return schema;
}

}  // namespace
}  // namespace cgleash

int main() { cgleash::print(cgleash::report_schema().dump(2) + "\n"); }
