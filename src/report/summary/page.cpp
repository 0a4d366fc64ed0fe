// A summary as one HTML file.
#include <fmt/format.h>

#include <algorithm>

#include "cgleash/text.hpp"
#include "report/summary/assets.hpp"
#include "report/summary/summary_output.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

constexpr std::size_t most_rows = 50;
constexpr std::size_t most_charted = 12;

std::string figure_cell(std::optional<double> value, std::string_view text, std::string_view markup = "") {
  return fmt::format(R"(<td data-sort="{}">{}{}</td>)", value ? fmt::format("{}", *value) : "",
                     markup_text(text), markup);
}

std::string count_cell(std::size_t count) {
  return figure_cell(static_cast<double>(count), with_commas(count));
}

std::string size_cell(std::optional<Bytes> size, std::string_view text) {
  return figure_cell(size ? std::optional(static_cast<double>(size->count)) : std::nullopt, text);
}

std::string need_cell(const std::optional<Need>& need) {
  return size_cell(need ? std::optional(need->bytes) : std::nullopt, need_text(need));
}

std::string sortable(std::string_view id, const std::vector<std::string_view>& headings,
                     std::string_view rows) {
  std::string cells;
  for (const std::string_view heading : headings) {
    cells += fmt::format(R"(<th scope="col"><button type="button">{}</button></th>)", heading);
  }
  return fmt::format(
      "<div class=\"scroll\"><table "
      "id=\"{}\">\n<thead><tr>{}</tr></thead>\n<tbody>\n{}</tbody></table></div>\n",
      id, cells, rows);
}

// A browser would break the line in the middle of "GiB-h".
std::string prose(std::string_view text) {
  std::string markup;
  for (const std::string_view word : split(text, " ")) {
    const bool is_unit = word.find("iB-") == 1;
    markup += fmt::format("{}{}{}{}", markup.empty() ? "" : " ", is_unit ? "<span class=\"unit\">" : "",
                          markup_text(word), is_unit ? "</span>" : "");
  }
  return markup;
}

// A long name then breaks between its parts, and not in the middle of one.
std::string breakable(std::string_view name) {
  std::string markup;
  for (const char letter : markup_text(name)) {
    markup += letter;
    if (std::string_view("_:/.").find(letter) != std::string_view::npos) markup += "<wbr>";
  }
  return markup;
}

std::string remark(std::string_view text) { return fmt::format("<p class=\"faint\">{}</p>\n", prose(text)); }

std::string key_for(std::string_view mark, std::string_view text) {
  return fmt::format(R"(<span><svg width="12" height="12" aria-hidden="true">{}</svg>{}</span>)", mark, text);
}

std::string key_for_area(std::string_view kind, std::string_view text) {
  return key_for(fmt::format(R"(<rect class="{}" width="12" height="12"/>)", kind), text);
}

// Those with the most unused memory, but a fifth of the room is kept for those with the most kills.
std::vector<const Group*> groups_shown(const Summary& summary, std::size_t most, bool (*fits)(const Group&)) {
  std::vector<const Group*> groups;
  for (const Group& group : summary.groups) {
    if (fits(group)) groups.push_back(&group);
  }
  if (groups.size() > most) cut_to_worst(groups, most - most / 5, most / 5);
  return groups;
}

std::string opening(const Summary& summary) {
  const Totals& all = summary.all;
  std::string facts;
  if (summary.first_end && summary.last_end) {
    const std::string first = day_text(*summary.first_end);
    const std::string last = day_text(*summary.last_end);
    facts = first == last ? first + ". " : fmt::format("{} to {}. ", first, last);
  }
  if (all.unused_gib_hours && all.reserved_gib_hours > 0) {
    facts += fmt::format("{} of the reserved memory went unused: {}. ",
                         percent_text(*all.unused_gib_hours / all.reserved_gib_hours.value_or(1)),
                         usage_text(all.unused_gib_hours));
  }
  facts += fmt::format("Memory ended {}.", all.kills() == 0 ? "no run, as far as the records tell"
                                                            : count_of(all.kills(), "run"));

  std::string items;
  for (const auto& [what, why] : most_worth_doing(summary)) {
    items += fmt::format("<li><h3>{}</h3><p>{}</p></li>\n", markup_text(what), prose(why));
  }
  return fmt::format("{}<h2>Most worth doing</h2>\n{}", remark(facts),
                     items.empty() ? "<p>Nothing stands out in these records.</p>\n"
                                   : fmt::format("<ol class=\"actions\">\n{}</ol>\n", items));
}

std::string step_note(const Group& group) {
  if (group.peak_step.empty() || group.peak_step == group.name) return "";
  return fmt::format("<br><small>Peak set by {}</small>", markup_text(peak_step_text(group)));
}

std::string waste_section(const Summary& summary) {
  const auto groups = groups_shown(summary, most_rows, [](const Group&) { return true; });
  const auto unit = UsageUnit::for_groups(summary, true);
  double longest = 0;
  for (const Group* group : groups) longest = std::max(longest, group->reserved_gib_hours.value_or(0));
  std::string rows;
  for (const Group* group : groups) {
    const auto wall = group->median_wall;
    rows += fmt::format(
        "<tr><td>{}</td>{}{}{}{}{}{}{}{}{}</tr>\n",
        breakable(group_text(group->name, 100)) + step_note(*group),
        figure_cell(group->unused_gib_hours, unit.text(group->unused_gib_hours), usage_bar(*group, longest)),
        count_cell(group->jobs), need_cell(group->median), need_cell(group->highest),
        size_cell(group->request, request_text(group->request)), count_cell(group->kills()),
        figure_cell(group->lost_gib_hours(), unit.text(group->lost_gib_hours())),
        figure_cell(wall ? std::optional(wall->count()) : std::nullopt, time_text(wall)),
        figure_cell(group->cpu_efficiency(), percent_text(group->cpu_efficiency())));
  }
  std::string title(name(summary.by));
  title[0] = static_cast<char>(title[0] - 'a' + 'A');
  const std::size_t more = summary.groups.size() - groups.size();
  return fmt::format(
      "<h2>Waste by {}</h2>\n<p class=\"key\">{}{}<span>A GiB-h is one GiB for one hour.</span></p>\n{}{}",
      name(summary.by), key_for_area("unused", "unused"), key_for_area("needed", "needed"),
      sortable("groups",
               {title, "Unused", "Jobs", "Median need", "Highest", "Ask for", "Kills", "Lost to kills",
                "Median run", "CPU"},
               rows),
      more == 0 ? ""
                : remark(fmt::format("Not shown: {} with less waste. \"--format csv\" lists all.",
                                     count_of(more, "group"))));
}

std::string needs_section(const Summary& summary) {
  const auto can_be_drawn = [](const Group& group) {
    return std::ranges::any_of(
        group.samples, [](const Sample& one) { return one.requested > Bytes{} || one.input_bytes > 0; });
  };
  const auto groups = groups_shown(summary, most_charted, can_be_drawn);
  std::string figures;
  bool any_input = false;
  for (const Group* group : groups) {
    const std::string by_input = need_against_input(*group);
    any_input = any_input || !by_input.empty();
    figures += fmt::format("<figure><figcaption><b>{}</b> <small>{}</small></figcaption>{}{}</figure>\n",
                           markup_text(group_text(group->name, 100)), count_of(group->jobs, "job"),
                           need_against_request(*group), by_input);
  }
  const std::string heading = "<h2>Need against request and input size</h2>\n";
  if (groups.empty()) return heading + remark("No job has both a need and a request or an input size.");
  const auto left_out = std::ranges::count_if(summary.groups, can_be_drawn) - std::ssize(groups);
  return fmt::format("{}<p class=\"key\">{}{}{}{}</p>\n<div class=\"groups\">\n{}</div>\n{}{}", heading,
                     key_for(R"(<path class="dots" d="M6 6h0"/>)", "need (upwards)"),
                     key_for(R"(<path class="bound" d="M3 8l3-4 3 4"/>)", "at least this"),
                     key_for(R"(<path class="killed" d="M3 3l6 6m0-6l-6 6"/>)", "killed at this limit"),
                     key_for(R"(<path class="equal" d="M0 12L12 0"/>)", "need equals request"), figures,
                     any_input ? "" : remark("These records have no input sizes."),
                     left_out == 0
                         ? ""
                         : remark(fmt::format("Not drawn: {} with less waste.",
                                              count_of(static_cast<std::size_t>(left_out), "group"))));
}

std::string kills_section(const Summary& summary) {
  const Totals& all = summary.all;
  const std::string chart = kills_over_time(summary);
  std::string text = "<h2>Kills over time</h2>\n";
  if (!chart.empty()) {
    const auto key = [](std::string_view kind, std::size_t count, std::string_view words) {
      return count == 0 ? "" : key_for_area(kind, fmt::format("{} {}", with_commas(count), words));
    };
    text += fmt::format("<p class=\"key\">{}{}{}</p>\n{}\n",
                        key("own", all.own_kills, "blamed on the job's request"),
                        key("outside", all.outside_kills, "from outside the job"),
                        key("unexplained", all.unexplained_kills, "by SIGKILL, cause not recorded"), chart);
  }
  std::size_t undated = all.kills() + all.unexplained_kills;
  for (const auto& [hour, counts] : summary.kills_by_hour) {
    undated -= counts.own + counts.outside + counts.unexplained;
  }
  if (undated != 0) {
    return text + remark(fmt::format("Not drawn: {} with no date.", count_of(undated, "kill")));
  }
  return chart.empty() ? text + remark("The records tell of none.") : text;
}

std::string hosts_part(std::string_view id, const std::vector<HostRecord>& hosts,
                       std::size_t HostRecord::*kills, std::string_view meaning) {
  if (hosts.empty()) return "";
  double most_lost = 0;
  for (const HostRecord& host : hosts) most_lost = std::max(most_lost, host.lost_gib_hours.value_or(0));
  const auto unit = UsageUnit::for_figure(most_lost);
  std::string rows;
  for (std::size_t i = 0; i < std::min(hosts.size(), most_rows); ++i) {
    const HostRecord& host = hosts[i];
    const double share = static_cast<double>(host.*kills) / static_cast<double>(host.jobs);
    rows +=
        fmt::format("<tr><td>{}</td>{}{}{}{}</tr>\n", breakable(clip(host.name, 100)),
                    count_cell(host.*kills), count_cell(host.jobs), figure_cell(share, percent_text(share)),
                    figure_cell(host.lost_gib_hours, unit.text(host.lost_gib_hours)));
  }
  return remark(meaning) + sortable(id, {"Host", "Kills", "Jobs", "Share", "Lost"}, rows) +
         (hosts.size() > most_rows ? remark(fmt::format("Not shown: {} with fewer kills.",
                                                        count_of(hosts.size() - most_rows, "host")))
                                   : "");
}

std::string hosts_section(const Summary& summary) {
  const std::string parts =
      hosts_part("killing", summary.killing_hosts, &HostRecord::outside_kills, killing_hosts_mean) +
      hosts_part("suspect", summary.suspect_hosts, &HostRecord::unchecked_kills, suspect_hosts_mean);
  return "<h2>Suspect hosts</h2>\n" + (parts.empty() ? remark("None stands out.") : parts);
}

}  // namespace

std::string summary_page(const Summary& summary) {
  std::string notes;
  for (const std::string& note : caveats(summary)) notes += remark(note);
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>Memory of {0}</title>
<style>{1}</style>
</head>
<body>
<h1>Memory of {0}</h1>
{2}{3}{4}{5}{6}{7}{8}<script>{9}</script>
</body>
</html>
)",
                     count_of(summary.all.jobs, "job"), page_style, opening(summary), waste_section(summary),
                     needs_section(summary), kills_section(summary), hosts_section(summary),
                     notes.empty() ? "" : "<h2>How far the figures go</h2>\n", notes, page_script);
}

}  // namespace cgleash::report
