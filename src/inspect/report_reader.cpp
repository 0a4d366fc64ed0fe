#include "cgleash/inspect/report_reader.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "cgleash/inspect/input.hpp"
#include "cgleash/inspect/json_walk.hpp"
#include "cgleash/inspect/layout.hpp"
#include "cgleash/sys/failure.hpp"
#include "cgleash/sys/text.hpp"

namespace cgleash::inspect {
namespace {

using Kind = JsonValue::Kind;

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

// The members of an array or object follow under paths of their own.
template <typename Item>
void store(std::vector<Item>&, const JsonValue& value) {
  expect(value.kind == Kind::array, "an array");
}

template <typename Record>
void store(Record&, const JsonValue& value) {
  expect(value.kind == Kind::object, "an object");
}

template <typename Value>
void store(std::optional<Value>& field, const JsonValue& value) {
  field.reset();
  if (value.kind == Kind::null) return;
  Value known{};
  store(known, value);
  field = std::move(known);
}

// A figure that its object cannot do without is negative until it is read.
constexpr int absent = -1;

struct Draft : Report {
  std::optional<int> format;
  std::optional<std::string> stated_verdict;
  std::optional<std::string> enforcement;
  std::optional<bool> changed_by_job;
  std::optional<Bytes> advised_request;
};

template <typename Record>
Record& opened(std::optional<Record>& record) {
  if (!record) record = Record{};
  return *record;
}

using Setter = void (*)(Draft&, const JsonValue&);

// `place` names a part of the draft `r`.
#define FIELD(path, place)                                              \
  {                                                                     \
    path, [](Draft& r, const JsonValue& value) { store(place, value); } \
  }

const std::unordered_map<std::string_view, Setter>& setters() {
  static const std::unordered_map<std::string_view, Setter> by_path{
      FIELD(".format", r.format),
      FIELD(".verdict", r.stated_verdict),
      FIELD(".summary", r.summary),
      FIELD(".timeline", r.timeline),
      FIELD(".hold", r.hold),
      FIELD(".hold.code", opened(r.hold).code),
      FIELD(".hold.subcode", opened(r.hold).subcode),
      FIELD(".hold.reason", opened(r.hold).reason),
      FIELD(".advice", r.advice),
      FIELD(".advice.request_bytes", r.advised_request),
      FIELD(".advice.text", opened(r.advice).text),
      FIELD(".job", r.job),
      FIELD(".job.command", r.job.command),
      FIELD(".job.command[]", r.job.command.emplace_back()),
      FIELD(".job.id", r.job.id),
      FIELD(".job.user", r.job.user),
      FIELD(".job.host", r.job.host),
      FIELD(".job.started", r.job.started),
      FIELD(".job.wall_seconds", r.job.wall),
      FIELD(".job.user_seconds", r.job.user_cpu),
      FIELD(".job.system_seconds", r.job.system_cpu),
      FIELD(".job.exit_code", r.job.exit_code),
      FIELD(".job.signal", r.job.signal),
      FIELD(".job.leftover_processes", r.job.leftover_processes),
      FIELD(".limits", r.limits),
      FIELD(".limits.enforcement", r.enforcement),
      FIELD(".limits.cgroup", r.limits.cgroup),
      FIELD(".limits.source", r.limits.source),
      FIELD(".limits.requested_bytes", r.limits.requested),
      FIELD(".limits.hard_bytes", r.limits.hard),
      FIELD(".limits.soft_bytes", r.limits.soft),
      FIELD(".limits.swap_bytes", r.limits.swap),
      FIELD(".limits.protect_bytes", r.limits.protect),
      FIELD(".limits.outer", r.limits.outer),
      FIELD(".limits.outer.cgroup", opened(r.limits.outer).cgroup),
      FIELD(".limits.outer.bytes", opened(r.limits.outer).bytes),
      FIELD(".limits.changed_by_job", r.changed_by_job),
      FIELD(".memory", r.memory),
      FIELD(".memory.need_bytes", r.memory.need),
      FIELD(".memory.peak_bytes", r.memory.peak),
      FIELD(".memory.shared_bytes", r.memory.shared),
      FIELD(".memory.oom_killed", r.memory.oom_killed),
      FIELD(".memory.stalled_seconds", r.memory.stalled),
      FIELD(".memory.largest_processes", r.memory.largest_processes),
      FIELD(".memory.largest_processes[]",
            r.memory.largest_processes.emplace_back(ProcessSize{.pid = absent, .bytes = {absent}})),
      FIELD(".memory.largest_processes[].pid", r.memory.largest_processes.back().pid),
      FIELD(".memory.largest_processes[].name", r.memory.largest_processes.back().name),
      FIELD(".memory.largest_processes[].bytes", r.memory.largest_processes.back().bytes),
      FIELD(".events", r.events),
      FIELD(".events[]", r.events.emplace_back(Event{.at = Seconds(absent)})),
      FIELD(".events[].seconds", r.events.back().at),
      FIELD(".events[].event", r.events.back().name),
      FIELD(".events[].detail", r.events.back().detail),
      FIELD(".warnings", r.warnings),
      FIELD(".warnings[]", r.warnings.emplace_back()),
  };
  return by_path;
}

#undef FIELD

void require(bool present, std::string_view path) {
  if (!present) throw Failure("it is damaged: {} is missing.", path);
}

// A later release may add names without changing the format.
template <typename Choice>
Choice understood(std::optional<Choice> choice, std::string_view path, std::string_view text) {
  if (choice) return *choice;
  throw Failure("a newer cgleash wrote it: {} is \"{}\", which this version does not know. Upgrade cgleash.",
                path, clip(text, 40));
}

std::optional<Enforcement> enforcement_named(std::string_view text) {
  const auto* found = std::find(enforcement_names.begin(), enforcement_names.end(), text);
  if (found == enforcement_names.end()) return std::nullopt;
  return static_cast<Enforcement>(found - enforcement_names.begin());
}

Report complete(Draft draft) {
  require(draft.stated_verdict.has_value(), ".verdict");
  require(!draft.advice || draft.advised_request, ".advice.request_bytes");
  for (const ProcessSize& process : draft.memory.largest_processes) {
    require(process.pid != absent, ".memory.largest_processes[].pid");
    require(process.bytes.count != absent, ".memory.largest_processes[].bytes");
  }
  for (const Event& event : draft.events) require(event.at >= Seconds{}, ".events[].seconds");

  const std::string verdict = draft.stated_verdict.value_or("");
  const std::string enforcement = draft.enforcement.value_or("none");
  draft.verdict = understood(verdict_named(verdict), ".verdict", verdict);
  draft.limits.enforcement = understood(enforcement_named(enforcement), ".limits.enforcement", enforcement);
  draft.limits.changed_by_job = draft.changed_by_job == true;
  if (draft.advice && draft.advised_request) draft.advice->request = *draft.advised_request;
  return std::move(static_cast<Report&>(draft));
}

}  // namespace

Report parse_report(std::string_view json) {
  constexpr std::string_view hint = "Give a file that \"cgleash --report\" wrote with --report-format json.";
  json = plain_text(json);
  if (trim(json).empty()) throw Failure("it is empty. {}", hint);
  if (!trim(json).starts_with('{')) throw Failure("it does not start with a JSON object. {}", hint);

  Draft draft;
  // Held back, because a newer format may change any field and may give its number last.
  std::string fault;
  walk_json(json, [&, &by_path = setters()](std::string_view path, const JsonValue& value) {
    const auto setter = by_path.find(path);
    if (setter == by_path.end() || (!fault.empty() && path != ".format")) return;
    try {
      setter->second(draft, value);
    } catch (const Failure& failure) {
      fault = fmt::format("{} {}", path, failure.what());
    }
  });
  if (draft.format && *draft.format > report_format) {
    throw Failure("it is of format {}, newer than the format {} that this version reads. Upgrade cgleash.",
                  *draft.format, report_format);
  }
  if (!fault.empty()) throw Failure("it is damaged: {}.", fault);
  if (draft.format != report_format) {
    throw Failure("it has no \"format\": 1, so it is not a report. {}", hint);
  }
  return complete(std::move(draft));
}

Report load_report(const std::string& path) {
  try {
    return parse_report(read_input(path, report_size_limit));
  } catch (const Failure& failure) {
    throw Failure("cannot read the report {}: {}", in_quotes(path), failure.what());
  }
}

}  // namespace cgleash::inspect
