// cgleash-condor: rolls cgleash out on one machine of an HTCondor pool, and back.
#include <sys/stat.h>

#include "htcondor/node_message.hpp"
#include "htcondor/setup/upkeep.hpp"
#include "launcher/system/hierarchy.hpp"

namespace cgleash::htcondor {
namespace {

constexpr int status_has_findings = 1;
constexpr int status_bad_usage = 2;

enum class Command { check, trial, enforce, undo };

constexpr auto setup_keys = std::to_array<Key>({
    {"dry-run", 'n', "", "Say what would change, and change nothing"},
    {"help", 'h', "", "Print this help"},
    {"version", 0, "", "Print the version"},
});

std::string usage() {
  return R"(Usage: cgleash-condor check|trial|enforce|undo [--dry-run]
Sets cgleash up on this machine, whether it is an execute node, an access point or both.

  check    Change nothing, and name what would clash
  trial    Measure every job, and limit none
  enforce  Limit each job to its request plus 10%, and hold it with the true reason
  undo     Take cgleash out of HTCondor's config, and keep the reports

)" + options_help(setup_keys) +
         "\nSee cgleash-condor(8).\n";
}

// Returns the worst kind.
Finding::Kind print_findings(const std::vector<Finding>& findings) {
  constexpr std::array kinds{"note", "warning", "fault"};
  auto worst = Finding::Kind::note;
  for (const auto& [kind, text] : findings) {
    print(fmt::format("{}: {}\n", kinds.at(static_cast<std::size_t>(kind)), text));
    worst = std::max(worst, kind);
  }
  return worst;
}

std::string state_of(const Host& host) {
  std::string text;
  if (host.is_node) {
    const bool has_wrapper = is_program_of_ours(host.now["USER_JOB_WRAPPER"], "condor-wrapper");
    text +=
        fmt::format("This execute node {}.\n", !has_wrapper          ? "runs its jobs without cgleash"
                                               : host.site_now.trial ? "is in a trial: jobs are only measured"
                                                                     : "enforces cgleash's limits");
  }
  if (host.is_access_point) {
    const bool has_policy = lists(host.now["JOB_TRANSFORM_NAMES"], "cgleash");
    text += fmt::format("This access point {} cgleash's policy.\n", has_policy ? "has" : "does not have");
  }
  return text;
}

int check(const Host& host) {
  print(state_of(host));
  std::vector<Finding> findings = find_outdated(host);
  for (const Stage stage : {Stage::trial, Stage::enforce}) {
    for (Finding& one : find_clashes(stage, host)) {
      if (std::ranges::find(findings, one.text, &Finding::text) == findings.end()) {
        findings.push_back(std::move(one));
      }
    }
  }
  if (print_findings(findings) != Finding::Kind::note) return status_has_findings;
  print("Nothing clashes.\n");
  return 0;
}

// Returns whether there was anything to change.
bool apply_all(const std::vector<Change>& changes, bool is_dry_run) {
  bool has_changed = false;
  for (const Change& change : changes) {
    const auto line = apply(change, is_dry_run);
    if (line) print(*line + "\n");
    has_changed = has_changed || line;
  }
  if (!has_changed) print("There is nothing to change.\n");
  return has_changed;
}

// It is asked even if nothing has changed, since an earlier run may have been cut short.
void reconfigure() {
  const CommandResult answer = run_condor_tool({"condor_reconfig"});
  if (answer.succeeded) return print("HTCondor is reading its config again.\n");
  if (answer.output.find("Can't find address") != std::string::npos ||
      answer.output.find("Can't connect") != std::string::npos) {
    return print("HTCondor is not running here, and reads its config when it starts.\n");
  }
  throw Failure("condor_reconfig failed, so run it yourself. It said: {}", answer.output);
}

int roll_out(Stage stage, const Host& host, bool is_dry_run) {
  if (print_findings(find_clashes(stage, host)) == Finding::Kind::fault) {
    say("nothing was changed. Mend each fault above, and run this again.");
    return status_has_findings;
  }
  const auto files = files_of(stage, host);
  const auto reports = host.is_node ? site_after(host, files).report_dir : std::nullopt;
  if (reports && !exists(AT_FDCWD, *reports)) {
    constexpr unsigned all_may_add = 01733;
    if (!is_dry_run) make_folder(*reports, host.is_unprivileged ? S_IRWXU : all_may_add);
    print(fmt::format("{} {}, for the reports\n", is_dry_run ? "would make" : "made", printable(*reports)));
  }
  apply_all(files, is_dry_run);
  if (!is_dry_run) reconfigure();
  return 0;
}

// The startd kills condor-node, which then cannot clear up.
void remove_leftovers(const Host& host) {
  constexpr Seconds time_to_reconfigure{20};
  const std::string socket_path = host.now["CGLEASH_NODE_SOCKET"].value;
  const auto is_over = [address = SocketAddress(socket_path)] {
    const Fd probe(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    return connect(probe.get(), address.get(), sizeof address.address) != 0;
  };
  if (!socket_path.empty() && retry_for(time_to_reconfigure, [&] { return is_over(); })) {
    const std::string folder = host.now["CGLEASH_NODE_FOLDER"].value;
    const Fd files = open_at(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    for (const std::string& name : list_directory(files.get(), ".")) unlinkat(files.get(), name.c_str(), 0);
    rmdir(folder.c_str());
    unlink(socket_path.c_str());
  }
  // With a file of the site's or of a package, the folders are not ours alone.
  if (list_directory(AT_FDCWD, host.site_folder).size() > 1) return;
  const bool is_in_prefix = host.site_folder != CGLEASH_CONFIG_DIR;
  rmdir(host.in_site_folder("conf.d").c_str());
  if (rmdir(host.site_folder.c_str()) == 0 && is_in_prefix) rmdir(parent_of(host.site_folder).c_str());
}

int undo(const Host& host, bool is_dry_run) {
  const auto files = files_of(Stage::none, host);
  const CondorConfig after = condor_config_after(host, files);
  const bool has_changed = apply_all(files, is_dry_run);
  if (!is_dry_run) reconfigure();
  if (!is_dry_run && has_changed) remove_leftovers(host);
  if (const auto& reports = host.site_now.report_dir) {
    print(fmt::format("The reports stay in {}.\n", printable(*reports)));
  }
  return print_findings(find_remains(host, after)) == Finding::Kind::note ? 0 : status_has_findings;
}

}  // namespace
}  // namespace cgleash::htcondor

int main(int argc, char** argv) {
  using namespace cgleash;
  using namespace cgleash::htcondor;
  int on_failure = status_bad_usage;
  try {
    refuse_setuid();
    const auto [options, words, fault] = parse_command_line(setup_keys, argc, argv, OtherWords::paths);
    if (fault) throw Failure("{}", *fault);
    if (options.contains("help") || options.contains("version")) {
      print(options.contains("help") ? usage() : "cgleash-condor " CGLEASH_VERSION "\n");
      return 0;
    }
    if (words.size() != 1) throw Failure("give one command: check, trial, enforce or undo. See --help.");
    const auto command = parse_choice<Command>(words.front(), {"check", "trial", "enforce", "undo"});
    const bool is_dry_run = options.contains("dry-run");
    on_failure = status_has_findings;
    const Host host = look_at_host();
    if (command == Command::check) return check(host);
    if (command == Command::undo) return undo(host, is_dry_run);
    return roll_out(command == Command::trial ? Stage::trial : Stage::enforce, host, is_dry_run);
  } catch (const std::exception& error) {
    say(error.what());
    return on_failure;
  }
}
