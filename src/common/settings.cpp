#include "cgleash/settings.hpp"

#include <fmt/ranges.h>

#include <array>
#include <numeric>
#include <utility>

namespace cgleash {
namespace {

constexpr auto keys = std::to_array<Key>({
    {"memory", 'm', "SIZE", "What the job asks for, as in 512M or 1.5G"},
    {"margin", 0, "SIZE|N%", "Added to the request to give the hard limit"},
    {"soft", 0, "SIZE|N%", "Soft limit; a percentage is of the hard limit"},
    {"on-soft", 0, "lift|stop", "At the soft limit: record it and go on, or end the job"},
    {"borrow", 0, "SIZE|N%", "How far past the hard limit it may go while memory is spare"},
    {"reserve", 0, "SIZE|N%", "Memory that borrowers must leave free (default 10%, or 256M)"},
    {"warn-signal", 0, "SIG", "Signal to send at the soft limit, a time limit or a recall"},
    {"protect", 0, "SIZE|N%", "Memory that the kernel should not reclaim for other jobs"},
    {"swap", 0, "SIZE", "Swap allowed (default 0)"},
    {"on-oom", 0, "job|process", "A kill ends the whole job, or only its victim"},
    {"time", 0, "DURATION", "End the job after this long, as in 90m or 1:30:00"},
    {"cpu-time", 0, "DURATION", "End it once all its processes have used this much CPU time"},
    {"processes", 0, "N", "End it if it asks for more processes and threads at once"},
    {"stall-timeout", 0, "DURATION", "End a job that has thrashed this long, as in 90s or 5m"},
    {"linger", 0, "DURATION", "How long processes that outlast the main one may go on"},
    {"cgroup", 0, "PATH", "Make the job's cgroup under this delegated one"},
    {"enforce", 0, "auto|kernel|poll|off", "How to apply the limits; off only measures"},
    {"user", 0, "USER|UID:GID", "For root: run the job as this user"},
    {"no-new-privs", 0, "", "Keep the job from gaining privileges"},
    {"label", 0, "TEXT", "What kind of job this is; advice is learnt for each label"},
    {"input", 0, "PATH", "A file or folder that the job reads, to record its size", Scope::list},
    {"input-size", 0, "SIZE", "The size of the job's input, in place of --input"},
    {"history", 0, "DIR", "Also keep the report here, for \"cgleash-report advise\""},
    {"report", 0, "FILE", "Write the exit/hold report here"},
    {"report-format", 0, "json|classad|text", "Form of the report, and of --check"},
    {"timeline", 0, "FILE", "Write memory over time here, as CSV"},
    {"timeline-with", 0, "cpu,io,processes", "Add these columns to the timeline"},
    {"config", 0, "FILE", "Read this file instead of the site's", Scope::command_line},
    {"check", 0, "", "Say what would be enforced here, and how to get more", Scope::command_line},
    {"verbose", 'v', "", "Always print the summary, with time and CPU use"},
    {"quiet", 'q', "", "Never print the summary or warnings"},
    {"help", 'h', "", "Print this help", Scope::command_line},
    {"version", 0, "", "Print the version", Scope::command_line},
    {"base", 0, "slot|request", "The figure that the margin is added to", Scope::site},
    {"exempt-users", 0, "USER, ...", "Owners whose jobs are only measured", Scope::site_list},
    {"exempt-attributes", 0, "NAME[=VALUE], ...", "Jobs that are only measured", Scope::site_list},
    {"report-dir", 0, "FOLDER", "Keep each run's report here", Scope::site},
    {"syslog", 0, "yes|no", "Log one line for each run", Scope::site},
    {"on-setup-failure", 0, "run|refuse", "When the limit cannot be set up", Scope::site},
    {"chain", 0, "PROGRAM", "The site's own wrapper, which gets the job's command", Scope::site},
    {"docker", 0, "PROGRAM", "The Docker client that condor-docker runs", Scope::site},
    {"chirp-timeout", 0, "DURATION", "How long to wait for the starter's chirp server", Scope::site},
});

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const auto best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (c == b[j - 1] ? 0 : 1)});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

}  // namespace

void Setting::take(const Key& key, std::string_view text) {
  if (key.scope != Scope::list && key.scope != Scope::site_list) value.clear();
  if (!value.empty()) value += key.scope == Scope::list ? list_separator : ", ";
  value += text;
}

std::span<const Key> known_keys() { return keys; }

const Key* find_key(std::string_view name) {
  const auto* key = std::ranges::find(keys, name, &Key::name);
  return key == keys.end() ? nullptr : key;
}

const Key* nearest_key(std::string_view name) {
  constexpr std::size_t most_typos = 2;
  if (const Key* key = find_key(name)) return key;
  const auto* key = std::ranges::find_if(keys, [name](const Key& one) {
    return (name.size() > most_typos && one.name.starts_with(name)) ||
           edit_distance(name, one.name) <= most_typos;
  });
  if (key != keys.end()) return key;
  // As in "enforcement" and "exempt-groups".
  constexpr std::size_t stem = 6;
  key = std::ranges::find_if(keys,
                             [name](const Key& one) { return name.starts_with(one.name.substr(0, stem)); });
  return key == keys.end() ? nullptr : key;
}

std::string suggest_key(std::string_view name, std::string_view prefix) {
  const Key* key = nearest_key(name);
  return key == nullptr || key->name == name ? "" : fmt::format(" Did you mean {}{}?", prefix, key->name);
}

std::size_t parse_choice(std::string_view text, std::initializer_list<std::string_view> names) {
  if (const auto found = value_named<std::size_t>(lowercase(trim(text)), names)) return *found;
  throw Failure("{} is not one of its values. Choose from: {}.", in_quotes(text),
                fmt::join(names.begin(), names.end(), ", "));
}

bool switch_setting(const Settings& settings, std::string_view key) {
  return parse_setting(settings, key, parse_switch).value_or(false);
}

std::optional<std::string> path_setting(const Settings& settings, std::string_view key) {
  return parse_setting(settings, key, [](std::string_view text) {
    if (text.empty()) throw Failure("the path is empty. Give one, or leave the setting out.");
    return std::string(text);
  });
}

}  // namespace cgleash
