#include "htcondor/site.hpp"

#include <unistd.h>

#include <climits>

#include "cgleash/launch.hpp"
#include "cgleash/settings.hpp"
#include "launcher/system/hierarchy.hpp"

namespace cgleash::htcondor {
namespace {

std::vector<std::string> parse_users(std::string_view text) {
  const auto names = split(text, ", \t");
  return {names.begin(), names.end()};
}

std::vector<Exemption> parse_exemptions(std::string_view text) {
  std::vector<Exemption> exemptions;
  for (const auto rule : split(text, ",")) {
    if (trim(rule).empty()) continue;
    const auto equals = rule.find('=');
    Exemption exemption{std::string(trim(rule.substr(0, equals))), {}};
    if (equals != std::string_view::npos) {
      auto value = trim(rule.substr(rule.substr(equals).starts_with("==") ? equals + 2 : equals + 1));
      if (value.size() > 1 && value.starts_with('"') && value.ends_with('"')) {
        value = value.substr(1, value.size() - 2);
      }
      exemption.value = value;
    }
    const bool plain = exemption.value.value_or("").find_first_of("\"=&|") == std::string::npos;
    if (!is_attribute_name(exemption.attribute) || !plain) {
      throw Failure("{} is not a rule. Write Name or Name=value, with commas between rules.",
                    in_quotes(trim(rule)));
    }
    exemptions.push_back(std::move(exemption));
  }
  return exemptions;
}

std::string parse_path(std::string_view text) {
  if (!text.starts_with('/')) throw Failure("{} is not an absolute path. Start it with /.", in_quotes(text));
  return std::string(text);
}

// Whether leaving out the line could end a job that the site meant to let run.
bool may_spare_jobs(const ConfigFault& fault, const Settings& in_force) {
  if (!fault.key) return true;
  if (has_word("enforce exempt-users exempt-attributes margin borrow swap on-oom", *fault.key)) return true;
  // These are at their mildest by default, so a line can only have meant to relax another.
  return has_word("base soft on-soft time cpu-time processes stall-timeout", *fault.key) &&
         in_force.contains(*fault.key);
}

// Throws a Failure.
Site parse_site(const Settings& settings) {
  Site site{.launcher = settings};
  const auto read = [&](std::string_view key, auto& field, auto parse) {
    if (auto value = parse_setting(settings, key, parse)) field = std::move(*value);
  };
  site.base = choice_setting<Base>(settings, "base", {"slot", "request"});
  site.on_setup_failure = choice_setting<OnSetupFailure>(settings, "on-setup-failure", {"run", "refuse"});
  read("exempt-users", site.exempt_users, parse_users);
  read("exempt-attributes", site.exempt_attributes, parse_exemptions);
  read("report-dir", site.report_dir, parse_path);
  read("syslog", site.syslog, parse_switch);
  read("chirp-timeout", site.chirp_timeout, parse_duration);
  read("chain", site.chain, parse_path);
  read("docker", site.docker, parse_path);

  // The file also serves cgleash(1), and these keys describe a single run.
  for (const char* key : {"memory", "user", "input", "report", "timeline"}) site.launcher.erase(key);
  site.trial = make_plan(site.launcher, {}, {}).enforce == Enforce::off;
  return site;
}

}  // namespace

void check_site_line(const Settings& settings) { parse_site(settings); }

Site make_site(const Config& config) {
  Site site = parse_site(config.settings);
  for (const ConfigFault& fault : config.faults) {
    site.faults.push_back(fault.text + (fault.key && site.forgiving() ? " That line is ignored." : ""));
    site.may_spare_jobs = site.may_spare_jobs || may_spare_jobs(fault, config.settings);
  }
  return site;
}

std::string own_folder() {
  std::array<char, PATH_MAX> path{};
  const bool found = readlink("/proc/self/exe", path.data(), path.size() - 1) > 0;
  return found ? parent_of(path.data()) : "/";
}

std::string folder_in_prefix(const std::string& programs) {
  std::string prefix = programs;
  for (int level = 0; level < CGLEASH_LEVELS_TO_PREFIX; ++level) prefix = parent_of(prefix);
  return child_of(prefix, "etc/cgleash");
}

std::string site_folder(const std::string& programs) {
  const std::string own = folder_in_prefix(programs);
  return exists(AT_FDCWD, own) ? own : CGLEASH_CONFIG_DIR;
}

Site read_site(const std::string& folder) { return make_site(read_site_config(check_site_line, folder)); }

std::optional<std::string> exemption(const Site& site, const Ad& job) {
  for (const auto& user : site.exempt_users) {
    if (job.string("Owner") == user || job.string("User") == user) return "exempt-users has " + user;
  }
  for (const auto& [attribute, value] : site.exempt_attributes) {
    const auto text = job.string(attribute);
    const auto found = text ? text : job.expression(attribute);
    // ClassAds compare strings without regard to case.
    if (value ? found && lowercase(*found) == lowercase(*value) : job.boolean(attribute) == true) {
      return fmt::format("exempt-attributes has {}{}", attribute, value ? "=" + *value : "");
    }
  }
  return std::nullopt;
}

}  // namespace cgleash::htcondor
