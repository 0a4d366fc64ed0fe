#include "inspect/fleet/summary_output.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace cgleash::inspect {
namespace {

using Json = nlohmann::ordered_json;

std::string need_cell(const std::optional<Need>& need) {
  constexpr std::array<const char*, 4> signs{"", "", ">= ", "> "};
  return need ? signs.at(static_cast<std::size_t>(need->is)) + human(need->bytes) : "-";
}

std::string verdicts_cell(const Group& group) {
  std::vector<std::string> counts;
  for (std::size_t i = 0; i < verdict_names.size(); ++i) {
    if (group.verdicts[i] != 0) counts.push_back(fmt::format("{} {}", group.verdicts[i], verdict_names[i]));
  }
  return fmt::format("{}", fmt::join(counts, ", "));
}

bool has_lower_bound(const Group& group) { return group.highest && is_lower_bound(group.highest->is); }

std::string hosts_table(const std::vector<HostRecord>& hosts) {
  std::vector<Row> rows;
  rows.reserve(hosts.size());
  for (const HostRecord& host : hosts) {
    rows.push_back(
        {clip(host.name, 64), fmt::format("{} of {}", host.outside_kills, count_of(host.jobs, "job"))});
  }
  return table(rows, "<<", "  ") +
         paragraph("Their memory, or a limit above the jobs' own, ran out. Larger requests will not help.",
                   "  ");
}

// A spreadsheet runs a cell that starts like a formula, even in quotes, unless an apostrophe comes first.
std::string csv_text(std::string_view text) {
  const std::string shown = printable(text);
  std::string cell = trim(shown).find_first_of("=+-@") == 0 ? "\"'" : "\"";
  for (const char c : shown) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

Json json_need(const std::optional<Need>& need) {
  return need ? Json{{"bytes", need->bytes.count}, {"is", std::string(name(need->is))}} : Json();
}

Json json_group(const Group& group) {
  Json verdicts = Json::object();
  for (std::size_t i = 0; i < verdict_names.size(); ++i) {
    if (group.verdicts[i] != 0) verdicts[std::string(verdict_names[i])] = group.verdicts[i];
  }
  return {{"name", group.name ? Json(*group.name) : Json()},
          {"jobs", group.jobs},
          {"verdicts", verdicts},
          {"median_need", json_need(group.median)},
          {"p95_need", json_need(group.p95)},
          {"highest_need", json_need(group.highest)},
          {"unused_gib_hours", group.unused_gib_hours ? Json(*group.unused_gib_hours) : Json()},
          {"request_bytes", group.request ? Json(group.request->count) : Json()},
          {"killing_hosts", group.killing_hosts}};
}

Json json_host(const HostRecord& host) {
  return {{"name", host.name}, {"jobs", host.jobs}, {"outside_kills", host.outside_kills}};
}

// An item at a time, because a tree of all the groups would take far more memory than the groups do.
template <typename Item>
std::string json_array(const std::vector<Item>& items, Json (*convert)(const Item&)) {
  std::string text = "[";
  for (const Item& item : items) {
    text.append(text.size() == 1 ? "\n  " : ",\n  ")
        .append(convert(item).dump(-1, ' ', /*ensure_ascii=*/true));
  }
  return text.append(items.empty() ? "]" : "\n]");
}

}  // namespace

std::string summary_table(const Summary& summary, Palette palette) {
  constexpr std::array<const char*, 3> titles{"COMMAND", "USER", "HOST"};
  std::vector<Row> rows{{titles.at(static_cast<std::size_t>(summary.by)), "JOBS", "MEDIAN", "P95", "HIGHEST",
                         "UNUSED GiB-h", "ASK FOR", "VERDICTS"}};
  for (const Group& group : summary.groups) {
    rows.push_back({group.name ? clip(*group.name, 48) : "(unknown)", std::to_string(group.jobs),
                    need_cell(group.median), need_cell(group.p95), need_cell(group.highest),
                    group.unused_gib_hours ? fmt::format("{:.1f}", *group.unused_gib_hours) : "-",
                    group.request ? human(*group.request) : "-", verdicts_cell(group)});
  }
  std::string text = table(rows, "<>>>>>><");
  const std::size_t heading = text.find('\n');
  text.replace(0, heading, palette.paint(Colour::bold, std::string_view(text).substr(0, heading)));

  if (std::any_of(summary.groups.begin(), summary.groups.end(), has_lower_bound)) {
    text += '\n';
    text += paragraph(
        "> and >= mark lower bounds: some jobs failed, met a limit or held memory that could not be seen, "
        "so what they need is unknown, and the request for them is only the next one to try.");
  }
  if (!summary.killing_hosts.empty()) {
    text += fmt::format("\n{}\n{}", palette.paint(Colour::red, "Hosts that keep killing jobs from outside"),
                        hosts_table(summary.killing_hosts));
  }
  return text;
}

std::string summary_csv(const Summary& summary) {
  std::string text = fmt::format(
      "{},jobs,median_need_bytes,median_need_is,p95_need_bytes,p95_need_is,"
      "highest_need_bytes,highest_need_is,unused_gib_hours,request_bytes,{},killing_hosts\n",
      name(summary.by), fmt::join(verdict_names, ","));
  const auto need = [](const std::optional<Need>& known) {
    return known ? fmt::format("{},{}", known->bytes.count, name(known->is)) : ",";
  };
  for (const Group& group : summary.groups) {
    const std::string hosts = fmt::format("{}", fmt::join(group.killing_hosts, " "));
    text += fmt::format("{},{},{},{},{},{},{},{},{}\n", group.name ? csv_text(*group.name) : "", group.jobs,
                        need(group.median), need(group.p95), need(group.highest),
                        group.unused_gib_hours ? fmt::format("{:.6f}", *group.unused_gib_hours) : "",
                        group.request ? std::to_string(group.request->count) : "",
                        fmt::join(group.verdicts, ","), hosts.empty() ? "" : csv_text(hosts));
  }
  return text;
}

std::string summary_json(const Summary& summary) {
  return fmt::format("{{\"by\": \"{}\", \"jobs\": {}, \"groups\": {}, \"killing_hosts\": {}}}\n",
                     name(summary.by), summary.jobs, json_array(summary.groups, json_group),
                     json_array(summary.killing_hosts, json_host));
}

}  // namespace cgleash::inspect
