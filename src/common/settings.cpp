#include "cgleash/settings.hpp"

#include <array>
#include <csignal>
#include <iterator>
#include <numeric>
#include <utility>

namespace cgleash {
namespace {

constexpr auto launcher_keys = std::to_array<Key>({
    {"memory", 'm', "SIZE", "What the job asks for, as in 512M or 1.5G; also spelled --mem"},
    {"margin", 0, "SIZE|N%", "Added to the request to give the hard limit"},
    {"soft", 0, "SIZE|N%", "Soft limit; a percentage is of the hard limit"},
    {"on-soft", 0, "lift|stop", "At the soft limit: record it and go on, or end the job"},
    {"borrow", 0, "SIZE|N%", "How far past the hard limit it may go while memory is spare"},
    {"reserve", 0, "SIZE|N%", "Memory that borrowers must leave free (default 10%, or 256M)"},
    {"warn-signal", 0, "SIG", "Signal to send at the soft limit, a time limit or a recall"},
    {"protect", 0, "SIZE|N%", "Memory that the kernel should not reclaim for other jobs"},
    {"swap", 0, "SIZE", "Swap allowed (default 0)"},
    {"on-oom", 0, "job|process", "A kill ends the whole job, or only its victim"},
    {"time", 0, "DURATION", "End the job after this long, as in 90m, 1h30m or 1:30:00"},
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

constexpr std::string_view digits = "0123456789";

struct Quantity {
  std::string number;
  std::string unit;  // In lower case.

  // The number times `scale`, rounded down, exactly; nothing if that is `unlimited` or more.
  [[nodiscard]] std::optional<std::int64_t> times(std::int64_t scale) const {
    const auto point = std::min(number.find('.'), number.size());
    const auto whole = point == 0 ? 0 : to_integer(number.substr(0, point));
    if (!whole || *whole >= unlimited.count / scale) return std::nullopt;
    std::int64_t fraction = 0;
    for (auto i = number.size(); i > point + 1; --i) {
      fraction = (fraction + (number[i - 1] - '0') * scale) / 10;
    }
    return *whole * scale + fraction;
  }
};

Quantity parse_quantity(std::string_view given, std::string_view kind, std::string_view examples) {
  const auto text = trim(given);
  const auto number = text.substr(0, text.find_first_not_of("0123456789."));
  const std::string unit = lowercase(trim(text.substr(number.size())));
  const auto refuse = [&](std::string_view fault) {
    throw Failure("{} is not a {}: {}. Write it as {}.", in_quotes(given), kind, fault, examples);
  };
  if (text.starts_with('-')) refuse("it is negative");
  if (number.find_first_of(digits) == number.npos) refuse("it does not start with a number");
  if (unit.starts_with(',')) refuse("a comma could be a decimal point or a thousands separator");
  if (std::ranges::count(number, '.') > 1) refuse("it has more than one decimal point");
  if (unit.starts_with('e') && unit.find_first_of(digits) != unit.npos) refuse("exponents are not accepted");
  return {std::string(number), unit};
}

// As Slurm has it: 1:30:00, 2-00:00:00, and with days also 2-12 and 2-12:30.
Seconds parse_clock_time(std::string_view given) {
  const std::string_view text = trim(given);
  const auto parts = split(text, "-:");
  const auto is_part = [](std::string_view part) {
    constexpr std::size_t most_digits = 9;
    return part.size() <= most_digits && part.find_first_not_of(digits) == std::string_view::npos;
  };
  std::string marks;
  std::ranges::copy_if(text, std::back_inserter(marks), [](char c) { return c == '-' || c == ':'; });
  const bool is_whole = parts.size() == marks.size() + 1 && std::ranges::all_of(parts, is_part);
  if (is_whole && marks == ":") {
    throw Failure("{0} could be hours and minutes, or minutes and seconds. Write {1}:00 or 0:{1}.",
                  in_quotes(given), text);
  }
  if (!is_whole || !has_word(":: - -: -::", marks)) {
    throw Failure("{} is not a duration. Write it as 90m, 1:30:00 or 2-00:00:00.", in_quotes(given));
  }
  constexpr std::array<std::int64_t, 4> seconds_in{86'400, 3600, 60, 1};
  std::size_t unit = marks.starts_with('-') ? 0 : 1;
  Seconds time{};
  for (const auto part : parts) {
    time += std::chrono::seconds(to_integer(part).value_or(0) * seconds_in.at(unit++));
  }
  return time;
}

bool is_max(std::string_view text) { return lowercase(trim(text)) == "max"; }

}  // namespace

void Setting::take(const Key& key, std::string_view text, std::string from) {
  if (key.scope != Scope::list && key.scope != Scope::site_list) value.clear();
  if (!value.empty()) value += key.scope == Scope::list ? list_separator : ", ";
  value += text;
  origin = std::move(from);
}

Keys known_keys() { return launcher_keys; }

const Key* find_key(Keys keys, std::string_view name) {
  const auto key = std::ranges::find(keys, name, &Key::name);
  return key == keys.end() ? nullptr : &*key;
}

const Key* nearest_key(Keys keys, std::string_view name) {
  constexpr std::size_t most_typos = 2;
  constexpr std::size_t stem = 6;  // As in "enforcement" and "exempt-groups".
  if (const Key* key = find_key(keys, name)) return key;
  for (const Key& key : keys) {
    const bool is_abbreviated = name.size() > most_typos && key.name.starts_with(name);
    if (is_abbreviated || edit_distance(name, key.name) <= most_typos) return &key;
  }
  for (const Key& key : keys) {
    if (name.starts_with(key.name.substr(0, stem))) return &key;
  }
  return nullptr;
}

std::string suggest_key(Keys keys, std::string_view name, std::string_view prefix) {
  const Key* key = nearest_key(keys, name);
  return key == nullptr || key->name == name ? "" : fmt::format(" Did you mean {}{}?", prefix, key->name);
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

std::optional<Bytes> size_unit(std::string_view spelling) {
  const std::string name = lowercase(spelling);
  const auto power = std::string_view("bkmgtp").find(name[0]);
  if (power == name.npos) return std::nullopt;
  if (name.size() > 1 && (power == 0 || !has_word("b i ib", name.substr(1)))) return std::nullopt;
  return Bytes{std::int64_t{1} << (10 * power)};
}

Bytes parse_size(std::string_view text) {
  constexpr std::string_view examples = "512M, 1.5G or 4GiB";
  if (is_max(text)) return unlimited;
  const auto size = parse_quantity(text, "size", examples);
  if (size.unit.empty()) {
    if (size.number.find_first_not_of("0.") == std::string::npos) return {};
    throw Failure(
        "{0} has no unit, and schedulers disagree on what that means. Write {1}M for MiB, {1}G for GiB "
        "or {1}B for bytes.",
        in_quotes(text), size.number);
  }
  const auto scale = size_unit(size.unit);
  if (!scale) {
    throw Failure("{} is not a size: the unit {} is unknown. Write it as {}.", in_quotes(text),
                  in_quotes(size.unit), examples);
  }
  const auto count = size.times(scale->count);
  if (!count) throw Failure("{} is too large. Write max for no limit.", in_quotes(text));
  return {*count};
}

Bytes parse_limit(std::string_view text) {
  const Bytes size = parse_size(text);
  if (size < page_size()) throw Failure("no job fits in {}. Write max for no limit.", in_quotes(text));
  return size;
}

Bytes parse_input_size(std::string_view text) {
  const Bytes size = parse_size(to_integer(text) >= 0 ? std::string(trim(text)) + "B" : std::string(text));
  if (size >= unlimited) throw Failure("an input has a size. Give one, as in 1.5G.");
  return size;
}

Amount parse_amount(std::string_view text) {
  if (!trim(text).ends_with('%')) return {.size = parse_size(text)};
  const auto share = parse_quantity(text, "percentage", "10% or 12.5%");
  const auto millionths = share.times(1'000'000);
  if (share.unit != "%" || !millionths) {
    throw Failure("{} is not a percentage. Write it as 10% or 12.5%.", in_quotes(text));
  }
  return {.percent = static_cast<double>(*millionths) / 1e6};
}

Seconds parse_duration_or_zero(std::string_view text) {
  constexpr std::string_view examples = "90s, 5m, 1h30m or 1:30:00";
  Quantity part = parse_quantity(text, "duration", examples);
  if (part.unit.starts_with(':') || part.unit.starts_with('-')) return parse_clock_time(text);
  if (part.unit.empty() && part.times(1000) == 0) return {};
  std::chrono::milliseconds time{};
  for (const auto& [names, scale] : {std::pair{"d day days", 86'400'000},
                                     {"h hr hour hours", 3'600'000},
                                     {"m min mins minute minutes", 60'000},
                                     {"s sec secs second seconds", 1000},
                                     {"ms", 1}}) {
    const auto next = part.unit.find_first_of(digits);
    const auto count = has_word(names, trim(part.unit.substr(0, next))) ? part.times(scale) : std::nullopt;
    time += std::chrono::milliseconds(count.value_or(0));
    if (count && next == std::string::npos) return time;
    if (count) part = parse_quantity(part.unit.substr(next), "duration", examples);
  }
  throw Failure("{} is not a duration: it needs a number and a unit, the largest unit first. Write it as {}.",
                in_quotes(text), examples);
}

Seconds parse_duration(std::string_view text) {
  const Seconds duration = parse_duration_or_zero(text);
  if (duration > Seconds{}) return duration;
  throw Failure("{} is not a duration above 0. Write it as 90s, 5m or 2h.", in_quotes(text));
}

std::optional<Seconds> parse_time_limit(std::string_view text) {
  constexpr Seconds longest = std::chrono::years(100);
  if (is_max(text)) return std::nullopt;
  const Seconds limit = parse_duration(text);
  if (limit > longest) throw Failure("{} is too long. Write max for no limit.", in_quotes(text));
  return limit;
}

std::optional<int> parse_process_limit(std::string_view text) {
  constexpr int most = 1 << 22;  // The kernel has no more PIDs.
  if (is_max(text)) return std::nullopt;
  const auto count = to_integer(text).value_or(0);
  if (count >= 1 && count <= most) return static_cast<int>(count);
  throw Failure("{} is not a whole number from 1 to {}. Write one, or max for no limit.", in_quotes(text),
                most);
}

int parse_signal(std::string_view text) {
  std::string name = lowercase(trim(text));
  const auto number = to_integer(name);
  if (!name.starts_with("sig")) name.insert(0, "sig");
  if (name == "sigrtmax") return SIGRTMAX;
  for (int signal = 1; signal <= SIGRTMAX; ++signal) {
    if (number == signal || name == lowercase(signal_name(signal))) return signal;
  }
  throw Failure("{} is not a signal. Write it as USR1, SIGTERM, RTMIN+1 or a number.", in_quotes(text));
}

bool parse_switch(std::string_view text) {
  const std::string word = lowercase(trim(text));
  if (has_word("true yes on 1", word)) return true;
  if (has_word("false no off 0", word)) return false;
  throw Failure("{} is neither yes nor no. Write one of those.", in_quotes(text));
}

std::optional<std::string> parse_label(std::string_view text) {
  constexpr std::size_t longest = 1000;
  text = trim(text);
  if (text.size() > longest) throw Failure("it is longer than the limit of {} bytes. Shorten it.", longest);
  return text.empty() ? std::nullopt : std::optional<std::string>(text);
}

}  // namespace cgleash
