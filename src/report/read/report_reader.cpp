// A JSON report, back into the Report that it was written from.
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "cgleash/fields.hpp"
#include "cgleash/text.hpp"
#include "report/read/input.hpp"
#include "report/read/reports.hpp"
#include "report/text/layout.hpp"
#include "site/node_records.hpp"

namespace cgleash::report {
namespace {

constexpr std::string_view report_hint =
    "Give a file that \"cgleash --report\" wrote with --report-format json.";

// What store() throws. Each object and array that it passes puts its step in front of the path.
struct FieldFault {
  std::string what;
  bool is_unknown_name = false;  // A later release may add names without changing the format.
  std::string path;              // As in ".job.command[]".
};

void expect(bool fits, std::string_view what) {
  if (!fits) throw FieldFault{fmt::format("should be {}", what)};
}

bool is_up_to(const Json& value, double most) {
  return value.is_number() && value.get<double>() >= 0 && value.get<double>() <= most;
}

bool is_whole(const Json& value, double most) {
  return is_up_to(value, most) && value.get<double>() == std::floor(value.get<double>());
}

void store(std::string& field, const Json& value) {
  expect(value.is_string(), "a string");
  value.get_to(field);
}

void store(bool& field, const Json& value) {
  expect(value.is_boolean(), "true or false");
  value.get_to(field);
}

void store(int& field, const Json& value) {
  expect(is_whole(value, std::numeric_limits<int>::max()), "a whole number, 0 or more");
  value.get_to(field);
}

void store(Bytes& field, const Json& value) {
  expect(is_whole(value, static_cast<double>(unlimited.count)), "a whole number of bytes, from 0 to 2^56");
  value.get_to(field.count);
}

void store(Seconds& field, const Json& value) {
  expect(is_up_to(value, longest_time.count()), "a number of seconds, from 0 to 1e10");
  field = Seconds(value.get<double>());
}

template <typename Choice, typename Names>
void store_name(Choice& field, const Json& value, const Names& names) {
  std::string text;
  store(text, value);
  const auto choice = value_named<Choice>(text, names);
  if (!choice) throw FieldFault{fmt::format("is \"{}\"", clip(text, 40)), true};
  field = *choice;
}

void store(Enforcement& field, const Json& value) { store_name(field, value, enforcement_names); }
void store(Verdict& field, const Json& value) { store_name(field, value, verdict_names); }
void store(NeedIs& field, const Json& value) { store_name(field, value, need_is_names); }

// The fields that an object cannot do without.
template <typename Record>
constexpr std::string_view required_fields() {
  if (std::is_same_v<Record, Report>) return "verdict";
  if (std::is_same_v<Record, Advice>) return "request_bytes";
  if (std::is_same_v<Record, AllocationFacts>) return "need_bytes";
  if (std::is_same_v<Record, ProcessSize>) return "pid bytes";
  if (std::is_same_v<Record, LiveFigures>) return "need_bytes highest_need_bytes";
  if (std::is_same_v<Record, Program>) return "name peak_bytes";
  return std::is_same_v<Record, Event> ? "seconds" : "";
}

template <HasFields Record>
void store(Record& record, const Json& value);

template <typename Value>
void store(std::optional<Value>& field, const Json& value) {
  if (!value.is_null()) store(field.emplace(), value);
}

template <typename Item>
void store(std::vector<Item>& items, const Json& value) {
  expect(value.is_array(), "an array");
  try {
    for (const Json& item : value) store(items.emplace_back(), item);
  } catch (FieldFault& fault) {
    fault.path.insert(0, "[]");
    throw;
  }
}

template <HasFields Record>
void store(Record& record, const Json& value) {
  expect(value.is_object(), "an object");
  for_each_field(record, [&]<typename Member>(std::string_view name, Member& member) {
    // A choice or a flag that is null keeps its default.
    constexpr bool has_default = std::is_enum_v<Member> || std::is_same_v<Member, bool>;
    const auto found = value.find(name);
    try {
      if (found != value.end() && !(has_default && found->is_null())) return store(member, *found);
      if (has_word(required_fields<Record>(), name)) throw FieldFault{"is missing"};
    } catch (FieldFault& fault) {
      fault.path = fmt::format(".{}{}", name, fault.path);
      throw;
    }
  });
}

Report read_report(const std::string& path) {
  try {
    return parse_report(read_input(path, report_size_limit));
  } catch (const Failure& failure) {
    throw Failure("cannot read the report {}: {}", in_quotes(path), failure.what());
  }
}

// The node knows how the run ended, and only the report knows what it was.
void take_end(Report& report, const Report& record) {
  report.verdict = record.verdict;
  report.summary = record.summary;
  report.hold = record.hold;
  report.advice = record.advice;
  report.job.signal = record.job.signal;
  report.job.wall = record.job.wall;
  report.job.updated = record.job.updated;
  report.memory.oom_killed = record.memory.oom_killed;
  if (record.limits.outer) report.limits.outer = record.limits.outer;
  if (record.limits.hard) report.limits.hard = record.limits.hard;
  if (record.memory.need.value_or(Bytes{}) < report.memory.need.value_or(Bytes{}) &&
      record.verdict != Verdict::memory_limit) {
    return;
  }
  report.memory.need = record.memory.need;
  report.memory.need_is = record.memory.need_is;
}

}  // namespace

Report report_from(const Json& json) {
  // A newer format may change any other field.
  const Json format = json.is_object() ? json.value("format", Json()) : Json();
  if (format.is_number() && format > report_format) {
    throw Failure("it is of format {}, newer than the format {} that this version reads. Upgrade cgleash.",
                  format.dump(), report_format);
  }
  if (format != report_format) {
    throw Failure("it has no \"format\": 1, so it is not a report. {}", report_hint);
  }
  try {
    Report report;
    store(report, json);
    return report;
  } catch (const FieldFault& fault) {
    if (!fault.is_unknown_name) throw Failure("it is damaged: {} {}.", fault.path, fault.what);
    throw Failure("a newer cgleash wrote it: {} {}, which this version does not know. Upgrade cgleash.",
                  fault.path, fault.what);
  }
}

Report parse_report(std::string_view json) {
  json = plain_text(json);
  if (trim(json).empty()) throw Failure("it is empty. {}", report_hint);
  if (!trim(json).starts_with('{')) throw Failure("it does not start with a JSON object. {}", report_hint);
  JsonText whole;
  while (!json.empty()) whole.take(json);
  return report_from(whole.parse());
}

std::optional<LiveFigures> parse_live_figures(std::string_view json) try {
  JsonText whole;
  while (!json.empty()) whole.take(json);
  LiveFigures figures;
  store(figures, whole.parse());
  return figures;
} catch (const Failure&) {
  return std::nullopt;
} catch (const FieldFault&) {
  return std::nullopt;
}

Report load_report(const std::string& path) {
  Report report = read_report(path);
  if (report.verdict == Verdict::running && has_node_record(path)) {
    take_end(report, read_report(node_record_of(path)));
  }
  return report;
}

}  // namespace cgleash::report
