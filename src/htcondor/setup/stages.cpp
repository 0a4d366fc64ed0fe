#include "htcondor/setup/stages.hpp"

#include <sys/auxv.h>

#include "launcher/system/hierarchy.hpp"
#include "shipped.hpp"

namespace cgleash::htcondor {
namespace {

constexpr const char* tmpfiles_rule = "/etc/tmpfiles.d/cgleash.conf";
constexpr const char* machines_reports = "/var/log/cgleash";  // As that rule has it.

std::string with_programs(std::string_view shipped_text, const Host& host) {
  constexpr std::string_view blank = "@libexec@/cgleash";
  std::string text(shipped_text);
  for (auto at = text.find(blank); at != std::string::npos;
       at = text.find(blank, at + host.programs.size())) {
    text.replace(at, blank.size(), host.programs);
  }
  return text;
}

std::optional<std::string> sites_program(const Knob& knob, std::string_view ours) {
  const bool is_one = knob.value.starts_with('/') && !is_program_of_ours(knob, ours);
  return is_one ? std::optional(knob.value) : std::nullopt;
}

// Only those that the site has not set itself.
Change settings_of(Stage stage, const Host& host) {
  std::string text;
  std::vector<std::string> lines;
  const auto add = [&](std::string_view key, const std::optional<std::string>& value) {
    if (!value || host.own_site.launcher.contains(key)) return;
    lines.push_back(fmt::format("{} = {}", key, *value));
    text += lines.back() + "\n";
  };
  add("chain", wrapper_to_chain(host));
  add("docker", docker_to_chain(host));
  add("report-dir", host.is_unprivileged ? host.own["LOG"].value + "/cgleash" : machines_reports);
  if (stage == Stage::enforce) {
    add("base", "request");
    add("margin", "10%");
    // Polling is then no surprise, of which each job would have to be warned.
    const bool makes_cgroups = lowercase(host.own["CREATE_CGROUP_WITHOUT_ROOT"].value) == "true";
    if (host.is_unprivileged && !makes_cgroups) add("enforce", "poll");
  }
  return {host.in_site_folder(settings_file), text, printable(fmt::format("{}", fmt::join(lines, "; ")))};
}

void add_node_files(Stage stage, const Host& host, std::vector<Change>& files) {
  const Change settings = settings_of(stage, host);
  const Site site = site_after(host, {settings});
  Change trial{host.in_site_folder(trial_file), {}, "limits are enforced"};
  Change room{host.in_condor_folder(room_file), {}, "HTCondor's own limit is as it was"};
  if (stage == Stage::trial) {
    trial = {trial.path, "enforce = off\n", "jobs are only measured"};
    files.push_back(trial);
  } else if (!sets_own_slot_limit(host)) {
    const std::string limit = room_expression(site);
    room = {room.path,
            fmt::format("CGROUP_MEMORY_LIMIT_POLICY = custom\nCGROUP_HARD_MEMORY_LIMIT_EXPR = {}\n", limit),
            fmt::format("HTCondor's own limit is {}, above cgleash's", limit)};
  }
  if (!host.keeps_own_room) files.push_back(room);
  files.push_back(settings);
  if (!host.is_unprivileged && site.report_dir == machines_reports &&
      exists(AT_FDCWD, parent_of(tmpfiles_rule)) &&
      (!exists(AT_FDCWD, tmpfiles_rule) || is_unedited(tmpfiles_rule))) {
    files.push_back({tmpfiles_rule, std::string(shipped::tmpfiles), "reports are removed after 30 days"});
  }
  files.push_back(
      {host.in_condor_folder(node_file),
       with_programs(shipped::execute_node, host) + "\n" + with_programs(shipped::startd_cron, host),
       "the wrapper, and the startd's holds and cron jobs"});
  Change docker{host.in_condor_folder(docker_file)};
  if (docker_to_chain(host)) {
    docker = {docker.path, with_programs(shipped::docker, host), "Docker jobs get the wrapper too"};
  }
  files.push_back(docker);
  if (stage != Stage::trial) files.push_back(trial);
}

// A site may have copied others, such as retry.conf.
std::vector<Change> no_files(const Host& host) {
  std::vector<Change> files;
  auto names = list_directory(AT_FDCWD, host.condor_folder);
  std::ranges::sort(names, std::greater());
  for (const std::string& name : names) {
    if (name.find("-cgleash") != std::string::npos && name.ends_with(".conf")) {
      files.push_back({host.in_condor_folder(name)});
    }
  }
  files.push_back({host.in_site_folder(settings_file)});
  files.push_back({host.in_site_folder(trial_file)});
  if (!host.is_unprivileged) files.push_back({tmpfiles_rule});
  return files;
}

}  // namespace

bool is_program_of_ours(const Knob& knob, std::string_view name) { return leaf_of(knob.value) == name; }

std::optional<std::string> wrapper_to_chain(const Host& host) {
  return sites_program(host.own["USER_JOB_WRAPPER"], "condor-wrapper");
}

std::optional<std::string> docker_to_chain(const Host& host) {
  // A site that has replaced DOCKER by hand has named its client in cgleash's config.
  const bool is_named = host.own_site.launcher.contains("docker");
  const auto client = is_named ? host.own_site.docker : sites_program(host.own["DOCKER"], "condor-docker");
  const bool is_static = getauxval(AT_BASE) == 0;  // Otherwise the wrapper could not run in a container.
  return client && is_static && access(client->c_str(), X_OK) == 0 ? client : std::nullopt;
}

bool sets_own_slot_limit(const Host& host) {
  const std::string policy = lowercase(host.own["CGROUP_MEMORY_LIMIT_POLICY"].value);
  return host.keeps_own_room || (policy != "hard" && !policy.empty()) ||
         !host.own["CGROUP_HARD_MEMORY_LIMIT_EXPR"].value.empty();
}

std::string room_expression(const Site& site) {
  constexpr int for_the_wrapper = 32;
  std::string size = "Memory";
  for (const char* key : {"margin", "borrow"}) {
    const Amount more = parse_setting(site.launcher, key, parse_amount).value_or(Amount{});
    if (more.percent > 0) {
      size = fmt::format("{} * {:g}", size, 1 + *more.percent / 100);
    } else if (more.size > Bytes{}) {
      size = fmt::format("({} + {})", size, whole_mebibytes(more.size));
    }
  }
  return fmt::format("ceiling({}) + {}", size, for_the_wrapper);
}

std::vector<Change> files_of(Stage stage, const Host& host) {
  if (stage == Stage::none) return no_files(host);
  std::vector<Change> files;
  if (host.is_access_point && !host.keeps_own_policy) {
    files.push_back({host.in_condor_folder(policy_file), std::string(shipped::access_point),
                     "the policy, which holds and reruns jobs when the wrapper says so"});
  }
  if (host.is_node) add_node_files(stage, host, files);
  return files;
}

}  // namespace cgleash::htcondor
