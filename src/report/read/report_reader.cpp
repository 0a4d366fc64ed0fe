#include "report/read/report_reader.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cgleash/fields.hpp"
#include "cgleash/text.hpp"
#include "report/read/input.hpp"
#include "report/read/json_walk.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

using Kind = JsonValue::Kind;

constexpr std::string_view report_hint =
    "Give a file that \"cgleash --report\" wrote with --report-format json.";

// Each store() throws what the value should have been.
void expect(bool fits, std::string_view what) {
  if (!fits) throw Failure("should be {}", what);
}

bool is_whole(const JsonValue& value, double most) {
  return value.kind == Kind::number && value.number >= 0 && value.number <= most &&
         value.number == std::floor(value.number);
}

void store(std::string& field, const JsonValue& value) {
  expect(value.kind == Kind::string, "a string");
  field = value.text;
}

void store(bool& field, const JsonValue& value) {
  expect(value.kind == Kind::boolean, "true or false");
  field = value.number != 0;
}

void store(int& field, const JsonValue& value) {
  expect(is_whole(value, std::numeric_limits<int>::max()), "a whole number, 0 or more");
  field = static_cast<int>(value.number);
}

void store(Bytes& field, const JsonValue& value) {
  expect(is_whole(value, static_cast<double>(unlimited.count)), "a whole number of bytes, from 0 to 2^56");
  field = {static_cast<std::int64_t>(value.number)};
}

void store(Seconds& field, const JsonValue& value) {
  expect(value.kind == Kind::number && value.number >= 0 && value.number <= longest_time.count(),
         "a number of seconds, from 0 to 1e10");
  field = Seconds(value.number);
}

// A later release may add names without changing the format.
struct UnknownName {
  std::string name;
};

template <typename Choice, typename Names>
void store_name(Choice& field, const JsonValue& value, const Names& names) {
  expect(value.kind == Kind::string, "a string");
  const auto choice = value_named<Choice>(value.text, names);
  if (!choice) throw UnknownName{clip(value.text, 40)};
  field = *choice;
}

void store(Enforcement& field, const JsonValue& value) { store_name(field, value, enforcement_names); }
void store(Verdict& field, const JsonValue& value) { store_name(field, value, verdict_names); }
void store(NeedIs& field, const JsonValue& value) { store_name(field, value, need_is_names); }

// What its object cannot do without has this value until it is read.
constexpr int absent = -1;

template <typename Record>
Record blank() {
  if constexpr (std::is_same_v<Record, Advice>) return {.request = {absent}};
  if constexpr (std::is_same_v<Record, AllocationFacts>) return {.need = {absent}};
  if constexpr (std::is_same_v<Record, ProcessSize>) return {.pid = absent, .bytes = {absent}};
  if constexpr (std::is_same_v<Record, Event>) return {.at = Seconds(absent)};
  return {};
}

// Each store_at() follows `path`, as in ".job.command[]", down from `field`. An unknown path is passed over.
template <typename Value>
void store_at(Value& field, std::string_view path, const JsonValue& value) {
  // A choice or a flag that is null keeps its default.
  constexpr bool has_default = std::is_enum_v<Value> || std::is_same_v<Value, bool>;
  if (path.empty() && !(has_default && value.kind == Kind::null)) store(field, value);
}

template <HasFields Record>
void store_at(Record& record, std::string_view path, const JsonValue& value);

template <typename Value>
void store_at(std::optional<Value>& field, std::string_view path, const JsonValue& value) {
  if (path.empty()) field = value.kind == Kind::null ? std::nullopt : std::optional(blank<Value>());
  if (field) store_at(*field, path, value);
}

template <typename Item>
void store_at(std::vector<Item>& items, std::string_view path, const JsonValue& value) {
  if (path.empty()) return expect(value.kind == Kind::array, "an array");
  if (path == "[]") items.push_back(blank<Item>());
  if (path.starts_with("[]")) store_at(items.back(), path.substr(2), value);
}

template <HasFields Record>
void store_at(Record& record, std::string_view path, const JsonValue& value) {
  if (path.empty()) return expect(value.kind == Kind::object, "an object");
  const auto end = std::find_if(path.begin() + 1, path.end(), [](char c) { return c == '.' || c == '['; });
  const std::string_view key(path.begin() + 1, end);
  for_each_field(record, [&](std::string_view name, auto& member) {
    if (key == name) store_at(member, {end, path.end()}, value);
  });
}

void require(bool present, std::string_view path) {
  if (!present) throw Failure("it is damaged: {} is missing.", path);
}

void require_whole(const Report& report) {
  require(!report.advice || report.advice->request.count != absent, ".advice.request_bytes");
  require(!report.allocation || report.allocation->need.count != absent, ".allocation.need_bytes");
  for (const ProcessSize& process : report.memory.largest_processes) {
    require(process.pid != absent, ".memory.largest_processes[].pid");
    require(process.bytes.count != absent, ".memory.largest_processes[].bytes");
  }
  for (const Event& event : report.events) require(event.at >= Seconds{}, ".events[].seconds");
}

}  // namespace

ReportParser::ReportParser() : report_{.format = absent} {}

void ReportParser::add(std::string_view path, const JsonValue& value) {
  if (!fault_.empty() && path != ".format") return;
  has_verdict_ = has_verdict_ || (path == ".verdict" && value.kind != Kind::null);
  try {
    store_at(report_, path, value);
  } catch (const Failure& failure) {
    fault_ = fmt::format("it is damaged: {} {}.", path, failure.what());
  } catch (const UnknownName& unknown) {
    unknown_name_ = fmt::format(
        "a newer cgleash wrote it: {} is \"{}\", which this version does not know. Upgrade cgleash.", path,
        unknown.name);
  }
}

Report ReportParser::finish() && {
  if (report_.format > report_format) {
    throw Failure("it is of format {}, newer than the format {} that this version reads. Upgrade cgleash.",
                  report_.format, report_format);
  }
  if (!fault_.empty()) throw Failure("{}", fault_);
  if (report_.format != report_format) {
    throw Failure("it has no \"format\": 1, so it is not a report. {}", report_hint);
  }
  if (!unknown_name_.empty()) throw Failure("{}", unknown_name_);
  require(has_verdict_, ".verdict");
  require_whole(report_);
  return std::move(report_);
}

Report parse_report(std::string_view json) {
  json = plain_text(json);
  if (trim(json).empty()) throw Failure("it is empty. {}", report_hint);
  if (!trim(json).starts_with('{')) throw Failure("it does not start with a JSON object. {}", report_hint);
  ReportParser parser;
  walk_json(json, [&](std::string_view path, const JsonValue& value) { parser.add(path, value); });
  return std::move(parser).finish();
}

Report load_report(const std::string& path) {
  try {
    return parse_report(read_input(path, report_size_limit));
  } catch (const Failure& failure) {
    throw Failure("cannot read the report {}: {}", in_quotes(path), failure.what());
  }
}

}  // namespace cgleash::report
