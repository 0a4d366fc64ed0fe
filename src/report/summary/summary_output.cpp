#include "report/summary/summary_output.hpp"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "cgleash/text.hpp"

namespace cgleash::report {
namespace {

using OrderedJson = nlohmann::ordered_json;

// The verdicts that CSV has had columns for from the start. The later ones come last, with --wide.
constexpr std::size_t first_verdicts = 12;

template <typename Cells>
std::string verdict_cells(const Cells& cells, bool later) {
  const auto border = cells.begin() + first_verdicts;
  return fmt::format("{}",
                     later ? fmt::join(border, cells.end(), ",") : fmt::join(cells.begin(), border, ","));
}

std::string verdicts_cell(const Group& group) {
  std::vector<std::string> counts;
  for (std::size_t i = 0; i < verdict_names.size(); ++i) {
    if (group.verdicts[i] != 0) counts.push_back(fmt::format("{} {}", group.verdicts[i], verdict_names[i]));
  }
  return fmt::format("{}", fmt::join(counts, ", "));
}

std::string hosts_table(std::string_view title, const std::vector<HostRecord>& hosts,
                        std::size_t HostRecord::*kills, std::string_view meaning) {
  if (hosts.empty()) return "";
  std::vector<Row> rows;
  rows.reserve(hosts.size());
  for (const HostRecord& host : hosts) {
    rows.push_back(
        {clip(host.name, 64), fmt::format("{} of {}", with_commas(host.*kills), count_of(host.jobs, "job"))});
  }
  return fmt::format("\n{}\n{}{}", title, table(rows, "<<", "  "), paragraph(meaning, "  "));
}

// With enough decimals for a job of one second.
std::string csv_number(const OrderedJson& figure) {
  if (!figure.is_number_float()) return figure.is_null() ? "" : figure.dump();
  return fmt::format("{:.{}f}", figure.get<double>(), figure > 0 && figure < 0.001 ? 12 : 6);
}

template <typename Value>
OrderedJson or_null(const std::optional<Value>& value) {
  return value ? OrderedJson(*value) : OrderedJson();
}

// What --wide adds, under the names that CSV and JSON give it.
OrderedJson wide_figures(const Group& group) {
  return {
      {"median_wall_seconds", group.median_wall ? OrderedJson(group.median_wall->count()) : OrderedJson()},
      {"wall_hours", or_null(group.wall_hours)},
      {"cpu_efficiency", or_null(group.cpu_efficiency())},
      {"kills", group.kills()},
      {"unexplained_kills", group.unexplained_kills},
      {"lost_gib_hours", or_null(group.lost_gib_hours())},
      {"reserved_gib_hours", or_null(group.reserved_gib_hours)}};
}

OrderedJson json_need(const std::optional<Need>& need) {
  return need ? OrderedJson{{"bytes", need->bytes.count}, {"is", std::string(name(need->is))}}
              : OrderedJson();
}

OrderedJson json_group(const Group& group, bool wide) {
  OrderedJson verdicts = OrderedJson::object();
  for (std::size_t i = 0; i < verdict_names.size(); ++i) {
    if (group.verdicts[i] != 0) verdicts[std::string(verdict_names[i])] = group.verdicts[i];
  }
  OrderedJson json{{"name", group.name.empty() ? OrderedJson() : OrderedJson(group.name)},
                   {"jobs", group.jobs},
                   {"verdicts", verdicts},
                   {"median_need", json_need(group.median)},
                   {"p95_need", json_need(group.p95)},
                   {"highest_need", json_need(group.highest)},
                   {"unused_gib_hours", or_null(group.unused_gib_hours)},
                   {"request_bytes", group.request ? OrderedJson(group.request->count) : OrderedJson()},
                   {"killing_hosts", group.killing_hosts}};
  if (!group.peak_step.empty()) {
    json["peak_step"] = {{"name", group.peak_step}, {"share_of_run", group.peak_step_share}};
  }
  if (wide) json.update(wide_figures(group));
  return json;
}

OrderedJson json_host(const HostRecord& host) {
  return {{"name", host.name}, {"jobs", host.jobs}, {"outside_kills", host.outside_kills}};
}

OrderedJson json_suspect(const HostRecord& host) {
  return {{"name", host.name}, {"jobs", host.jobs}, {"kills", host.unchecked_kills}};
}

// An item at a time, because a tree of all the groups would take far more memory than the groups do.
template <typename Items, typename Convert>
std::string json_array(const Items& items, Convert convert) {
  std::string text = "[";
  for (const auto& item : items) {
    text.append(text.size() == 1 ? "\n  " : ",\n  ")
        .append(convert(item).dump(-1, ' ', /*ensure_ascii=*/true, OrderedJson::error_handler_t::replace));
  }
  return text.append(items.empty() ? "]" : "\n]");
}

}  // namespace

std::string summary_table(const Summary& summary, bool wide, Palette palette) {
  constexpr std::array<const char*, group_by_names.size()> titles{"COMMAND", "USER",   "HOST",
                                                                  "LABEL",   "FOLDER", "GROUP"};
  const auto unit = UsageUnit::for_groups(summary, wide);

  std::vector<Row> rows;
  const auto add = [&](Row row, const Row& more, const Row& last) {
    if (wide) row.insert(row.end(), more.begin(), more.end());
    row.insert(row.end(), last.begin(), last.end());
    rows.push_back(std::move(row));
  };
  add({titles.at(static_cast<std::size_t>(summary.by)), "JOBS", "MEDIAN", "P95", "HIGHEST",
       fmt::format("UNUSED {}", unit.name), "ASK FOR"},
      {"RUN TIME", "CPU", "KILLS", fmt::format("LOST {}", unit.name)}, {"PEAK STEP", "VERDICTS"});
  for (const Group& group : summary.groups) {
    // Any part of a folder's path may tell it from its neighbours.
    add({group_text(group.name, summary.by == GroupBy::folder ? 200 : 48), std::to_string(group.jobs),
         need_text(group.median), need_text(group.p95), need_text(group.highest),
         unit.number(group.unused_gib_hours), request_text(group.request)},
        {time_text(group.median_wall), percent_text(group.cpu_efficiency()), std::to_string(group.kills()),
         unit.number(group.lost_gib_hours())},
        {peak_step_text(group), verdicts_cell(group)});
  }
  std::string alignment = wide ? "<>>>>>>>>>><<" : "<>>>>>><<";
  drop_empty_columns(rows, alignment, {"PEAK STEP"});
  std::string text = palette.with_heading(table(rows, alignment));

  for (const std::string& note : caveats(summary)) text.append("\n").append(paragraph(note));
  text += hosts_table(palette.paint(Colour::red, "Hosts that keep killing jobs from outside"),
                      summary.killing_hosts, &HostRecord::outside_kills, killing_hosts_mean);
  text += hosts_table(palette.paint(Colour::red, "Hosts with unusually many kills"), summary.suspect_hosts,
                      &HostRecord::unchecked_kills, suspect_hosts_mean);
  return text;
}

std::string summary_csv(const Summary& summary, bool wide) {
  std::string text = fmt::format(
      "{},jobs,median_need_bytes,median_need_is,p95_need_bytes,p95_need_is,"
      "highest_need_bytes,highest_need_is,unused_gib_hours,request_bytes,{},killing_hosts",
      name(summary.by), verdict_cells(verdict_names, false));
  if (wide) {
    const OrderedJson figures = wide_figures({});
    for (const auto& figure : figures.items()) text.append(",").append(figure.key());
    text.append(",").append(verdict_cells(verdict_names, true));
  }
  const auto need = [](const std::optional<Need>& known) {
    return known ? fmt::format("{},{}", known->bytes.count, name(known->is)) : ",";
  };
  for (const Group& group : summary.groups) {
    const std::string hosts = fmt::format("{}", fmt::join(group.killing_hosts, " "));
    text += fmt::format("\n{},{},{},{},{},{},{},{},{}", group.name.empty() ? "" : csv_text(group.name),
                        group.jobs, need(group.median), need(group.p95), need(group.highest),
                        csv_number(or_null(group.unused_gib_hours)),
                        group.request ? std::to_string(group.request->count) : "",
                        verdict_cells(group.verdicts, false), hosts.empty() ? "" : csv_text(hosts));
    if (!wide) continue;
    for (const OrderedJson& figure : wide_figures(group)) text.append(",").append(csv_number(figure));
    text.append(",").append(verdict_cells(group.verdicts, true));
  }
  return text += '\n';
}

std::string summary_json(const Summary& summary, bool wide) {
  return fmt::format(
      "{{\"by\": \"{}\", \"jobs\": {}, \"groups\": {}, \"killing_hosts\": {}, \"suspect_hosts\": {}, "
      "\"gaps\": {}}}\n",
      name(summary.by), summary.all.jobs,
      json_array(summary.groups, [&](const Group& group) { return json_group(group, wide); }),
      json_array(summary.killing_hosts, json_host), json_array(summary.suspect_hosts, json_suspect),
      json_array(summary.gaps, [](const std::string& gap) { return OrderedJson(gap); }));
}

}  // namespace cgleash::report
