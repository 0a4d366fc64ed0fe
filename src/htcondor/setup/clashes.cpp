#include "htcondor/setup/clashes.hpp"

#include <sys/stat.h>

#include "launcher/system/hierarchy.hpp"

namespace cgleash::htcondor {
namespace {

using enum Finding::Kind;

std::string capitals(std::string text) {
  std::ranges::transform(text, text.begin(),
                         [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
  return text;
}

// True as well if there is no such file.
bool is_open_to_others(const std::string& path, mode_t right) {
  struct stat entry {};
  return stat(path.c_str(), &entry) != 0 || (entry.st_mode & right) != 0;
}

// The nearest of this path and the folders above it that other users may not run or enter, if there is one.
std::optional<std::string> closed_part(std::string path) {
  for (; path.size() > 1 && path.starts_with('/'); path = parent_of(path)) {
    if (!is_open_to_others(path, S_IXOTH)) return path;
  }
  return std::nullopt;
}

// The rules of execute-node.conf.
constexpr std::array<std::string_view, 10> hold_knobs{
    "PREEMPT",      "WANT_HOLD",       "WANT_HOLD_REASON",     "WANT_HOLD_SUBCODE", "MAXJOBRETIREMENTTIME",
    "WANT_SUSPEND", "PREEMPT_VANILLA", "WANT_SUSPEND_VANILLA", "WANT_VACATE",       "WANT_VACATE_VANILLA"};

class Search {
 public:
  Search(Stage stage, const Host& host) : stage_(stage), host_(host) {}

  std::vector<Finding> run() && {
    if (!host_.is_node && !host_.is_access_point) {
      add(fault, "DAEMON_LIST has neither STARTD nor SCHEDD, so there is nothing to set up on this machine.");
    }
    if (host_.condor_folder.empty()) {
      add(fault, "HTCondor reads no folder of config files here. Set LOCAL_CONFIG_DIR in {}.",
          host_.sources.front().path);
    }
    if (!found_.empty()) return std::move(found_);
    const auto files = files_of(stage_, host_);
    after_ = condor_config_after(host_, files);
    site_ = site_after(host_, files);
    if (host_.is_access_point) check_policy();
    if (host_.is_node) {
      check_site_config();
      check_wrapper();
      check_docker();
      check_hold_rules();
      check_node_program();
      check_access();
      check_slot_limit();
    }
    check_memory_rules();
    return std::move(found_);
  }

 private:
  template <typename... Args>
  void add(Finding::Kind kind, fmt::format_string<Args...> text, Args&&... args) {
    found_.push_back({kind, printable(fmt::format(text, std::forward<Args>(args)...))});
  }

  // `file` is the start of the name of ours that sets it too.
  void add_override(std::string_view name, const Knob& knob, std::string_view file = "99-cgleash") {
    add(fault,
        "{} is set at {}, which would replace cgleash's. Move that line into a file of {} whose name sorts "
        "before {}, and take off any prefix such as STARTD.",
        name, knob.place, host_.condor_folder, file);
  }

  void check_policy() {
    for (const char* name : {"JOB_TRANSFORM_NAMES", "SYSTEM_PERIODIC_RELEASE_NAMES"}) {
      if (!lists(after_[name], "cgleash")) add_override(name, after_[name], "50-cgleash");
    }
    if (const Knob copy = host_.own["JOB_TRANSFORM_cgleash"]; copy.is_set() && !host_.keeps_own_policy) {
      add(note, "There is another copy of the policy at {}. You can remove it.", copy.place);
    }
  }

  void check_site_config() {
    for (const std::string& text : host_.own_site.faults) {
      add(fault, "{}", text.substr(0, text.find(" That line is ignored.")));
    }
    const auto enforce = site_.launcher.find("enforce");
    if (site_.trial == (stage_ == Stage::trial) || enforce == site_.launcher.end()) return;
    add(fault, "{}, would {}. Take that line out first.", enforce->second.origin,
        site_.trial ? "keep the trial going after \"cgleash-condor enforce\"" : "enforce limits in a trial");
  }

  void check_wrapper() {
    const Knob own = host_.own["USER_JOB_WRAPPER"];
    const Knob after = after_["USER_JOB_WRAPPER"];
    const auto chained = wrapper_to_chain(host_);
    if (!is_program_of_ours(after, "condor-wrapper")) {
      add_override("USER_JOB_WRAPPER", after);
    } else if (!chained && !own.value.empty() && !is_program_of_ours(own, "condor-wrapper")) {
      add(fault, "USER_JOB_WRAPPER at {} is not a full path, so cgleash cannot run it.", own.place);
    } else if (chained && site_.chain != chained) {
      add(warning, "The site's wrapper {} ({}) will not run, since the config key chain names {}.", *chained,
          own.place, site_.chain.value_or(""));
    } else if (chained) {
      add(note, "The site's wrapper {} ({}) is chained: under cgleash, it runs inside the limit.", *chained,
          own.place);
    }
    if (site_.chain && access(site_.chain->c_str(), X_OK) != 0) {
      add(fault, "The wrapper {} cannot be run: {}. No job would start.", *site_.chain, reason());
    }
  }

  void check_docker() {
    const Knob own = host_.own["DOCKER"];
    const auto chained = docker_to_chain(host_);
    const bool is_sites = own.is_set() && !own.value.empty() && !is_program_of_ours(own, "condor-docker");
    if (chained && !is_program_of_ours(after_["DOCKER"], "condor-docker")) {
      add_override("DOCKER", after_["DOCKER"]);
    } else if (is_sites && chained == own.value) {
      add(note, "The site's DOCKER, {} ({}), is chained: condor-docker passes each command on to it.",
          own.value, own.place);
    } else if (is_sites && chained) {
      add(warning, "The site's DOCKER, {} ({}), will not run, since the config key docker names {}.",
          own.value, own.place, *chained);
    } else if (is_sites) {
      add(warning,
          "The site's DOCKER, {} ({}), stays, and Docker jobs run without cgleash. To chain it, it must be "
          "the full path of one program, and cgleash a static build.",
          own.value, own.place);
    }
  }

  void check_hold_rules() {
    for (const std::string_view name : hold_knobs) {
      const Knob knob = after_[name];
      const bool is_harmless =
          knob.value.empty() || ((name.starts_with("WANT_SUSPEND") || name.starts_with("WANT_VACATE")) &&
                                 lowercase(knob.value) == "false");
      if (!has_our_hold(knob) && !is_harmless) add_override(name, knob);
      for (const auto& [other, of_slot_type] : after_.all()) {
        // As in "slot_type_2_preempt".
        const auto type_ends =
            other.starts_with("slot_type_") ? other.find('_', std::strlen("slot_type_")) : other.npos;
        if (type_ends == other.npos || other.substr(type_ends + 1) != lowercase(name) ||
            has_our_hold(of_slot_type)) {
          continue;
        }
        add(warning,
            "{} ({}) replaces {} in slots of that type, where the node then holds no job. Wrap it as "
            "execute-node.conf does.",
            capitals(other), of_slot_type.place, name);
      }
    }
  }

  void check_node_program() {
    for (const auto& [name, word] :
         {std::pair("STARTD_CRON_JOBLIST", "cgleash_node"), std::pair("STARTD_ATTRS", "cgleashnodesocket")}) {
      if (!lists(after_[name], word)) add_override(name, after_[name]);
    }
    if (const Knob copy = host_.own["STARTD_CRON_cgleash_EXECUTABLE"]; copy.is_set()) {
      add(note, "There is another copy of startd-cron.conf at {}. You can remove it.", copy.place);
    }
  }

  // Jobs run as other users, unless HTCondor is not root.
  void check_access() {
    const std::string wrapper = host_.programs + "/condor-wrapper";
    if (access(wrapper.c_str(), X_OK) != 0) {
      add(fault, "{} cannot be run: {}. Install all of cgleash.", wrapper, reason());
    }
    if (host_.is_unprivileged) return;
    if (const auto closed = closed_part(wrapper)) {
      add(fault,
          "No job could run the wrapper, since {} is closed to other users. Install cgleash where they can "
          "reach it.",
          *closed);
    }
    if (const auto closed = closed_part(parent_of(after_["CGLEASH_NODE_SOCKET"].value))) {
      add(warning,
          "Jobs cannot reach condor-node, since {} is closed to other users. Run \"chmod o+x\" on it.",
          *closed);
    }
    const auto check_readable = [this](const std::string& path) {
      const auto closed = is_open_to_others(path, S_IROTH) ? closed_part(parent_of(path)) : path;
      if (closed) {
        add(fault,
            "Jobs cannot read cgleash's config, since {} is closed to other users, so none would be limited. "
            "Run \"chmod o+rX\" on it.",
            *closed);
      }
    };
    check_readable(host_.in_site_folder("conf.d"));
    if (host_.own_site.faults.empty()) for_each_site_file(host_.site_folder, check_readable);
    const std::string reports = site_.report_dir.value_or("");
    if (struct stat entry{};
        stat(reports.c_str(), &entry) == 0 && (entry.st_mode & (S_IWGRP | S_IWOTH)) == 0) {
      add(warning, "Jobs cannot write their reports into {}. Run \"chmod 1733\" on it.", reports);
    }
    const std::string mounts = read_file(AT_FDCWD, "/proc/mounts").value_or("");
    for (const std::string_view line : split(mounts, "\n")) {
      if (line.find(" /proc proc ") == line.npos || line.find("hidepid=") == line.npos) continue;
      add(warning,
          "/proc has hidepid, so condor-node can tell a job's slot only if HTCondor's user is in the mount's "
          "group, gid=.");
    }
  }

  void check_slot_limit() {
    const Knob policy = after_["CGROUP_MEMORY_LIMIT_POLICY"];
    const Knob limit = after_["CGROUP_HARD_MEMORY_LIMIT_EXPR"];
    const std::string wanted = room_expression(site_after(host_, files_of(Stage::enforce, host_)));
    if (const Knob own = host_.own["CGROUP_MEMORY_LIMIT_POLICY"];
        own.is_set() && !sets_own_slot_limit(host_)) {
      add(note,
          "CGROUP_MEMORY_LIMIT_POLICY is hard at {}. To leave room for the margin, enforce makes it custom.",
          own.place);
    }
    if (lowercase(policy.value) == "none" || !sets_own_slot_limit(host_)) return;
    if (lowercase(policy.value) == "custom") {
      add(host_.keeps_own_room ? note : warning,
          "The site's CGROUP_HARD_MEMORY_LIMIT_EXPR, {} ({}), stays. Below {}, it cuts into each job's "
          "margin.",
          limit.value, limit.place, wanted);
    } else {
      add(warning,
          "HTCondor's own limit stays at the slot's size, which leaves no room for a margin. Set "
          "CGROUP_MEMORY_LIMIT_POLICY = custom, or take out the line at {}.",
          limit.value.empty() ? policy.place : limit.place);
    }
  }

  void check_memory_rules() {
    for (const auto& [name, knob] : host_.own.all()) {
      const bool of_node =
          host_.is_node && has_word("preempt preempt_vanilla", name.substr(name.find('.') + 1));
      const bool of_queue =
          host_.is_access_point &&
          (name.starts_with("system_periodic_hold") || name.starts_with("system_periodic_remove")) &&
          !name.ends_with("_reason") && !name.ends_with("_subcode") && !name.ends_with("_names");
      if ((!of_node && !of_queue) ||
          !mentions(knob, {"memoryusage", "residentsetsize", "proportionalsetsize", "imagesize"})) {
        continue;
      }
      add(warning,
          "{} ({}) ends jobs by HTCondor's own figure of their memory, as Hold_If_Memory_Exceeded does. That "
          "defeats the margin and any loan, and the hold lacks cgleash's reason. Take it out when you "
          "enforce.",
          capitals(name), knob.place);
    }
  }

  Stage stage_;
  const Host& host_;
  CondorConfig after_;
  Site site_;
  std::vector<Finding> found_;
};

}  // namespace

std::vector<Finding> find_clashes(Stage stage, const Host& host) { return Search(stage, host).run(); }

}  // namespace cgleash::htcondor
