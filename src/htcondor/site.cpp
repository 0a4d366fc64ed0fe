#include "htcondor/site.hpp"

#include "request/plan.hpp"
#include "request/values.hpp"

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

template <typename Step>
void noting_faults(std::vector<std::string>& faults, Step step) {
  try {
    step();
  } catch (const Failure& failure) {
    faults.emplace_back(failure.what());
  }
}

}  // namespace

Site make_site(SiteConfig config) {
  Settings& settings = config.settings;
  Site site{.faults = std::move(config.faults)};
  const auto read = [&](std::string_view key, auto& field, auto parse) {
    noting_faults(site.faults, [&] {
      if (auto value = parse_setting(settings, key, parse)) field = std::move(*value);
    });
  };
  read("base", site.base, [](auto text) {
    return static_cast<Base>(parse_choice(text, {"slot", "request"}));
  });
  read("on-setup-failure", site.on_setup_failure, [](auto text) {
    return static_cast<OnSetupFailure>(parse_choice(text, {"run", "refuse"}));
  });
  read("exempt-users", site.exempt_users, parse_users);
  read("exempt-attributes", site.exempt_attributes, parse_exemptions);
  read("report-dir", site.report_dir, parse_path);
  read("syslog", site.syslog, parse_switch);
  read("chirp-timeout", site.chirp_timeout, parse_duration);
  read("chain", site.chain, parse_path);
  read("docker", site.docker, parse_path);
  read("enforce", site.trial, [](auto text) { return lowercase(trim(text)) == "off"; });

  // The file also serves cgleash(1), and these keys describe a single run.
  for (const char* key : {"memory", "user", "input", "report", "timeline"}) settings.erase(key);
  noting_faults(site.faults, [&] {
    make_plan(settings, {}, {});
    site.launcher = settings;
  });
  return site;
}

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
