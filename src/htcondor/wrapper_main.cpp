// condor-wrapper: cgleash as HTCondor's USER_JOB_WRAPPER.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <exception>

#include "cgleash/files.hpp"
#include "cgleash/history.hpp"
#include "cgleash/launch.hpp"
#include "cgleash/report.hpp"
#include "htcondor/chirp.hpp"
#include "htcondor/docker.hpp"
#include "htcondor/ending.hpp"
#include "htcondor/history.hpp"
#include "htcondor/node_link.hpp"
#include "htcondor/outcome.hpp"
#include "htcondor/records.hpp"
#include "htcondor/sandbox.hpp"
#include "launcher/output/files.hpp"
#include "launcher/run/processes.hpp"

namespace cgleash::htcondor {
namespace {

[[noreturn]] void become(std::vector<std::string> command, const std::optional<std::string>& chain) {
  if (chain) command.insert(command.begin(), *chain);
  execv(command.front().c_str(), exec_array(command).data());
  const int error = errno;
  say(fmt::format("cannot execute {}: {}.", in_quotes(command.front()), reason(error)));
  end_process({false, status_of_failed_exec(error)});
}

// The session goes through the site's wrapper as it would without us. If that calls us in its turn, it finds
// a mark that no submit file could have set, since it names the running job's processes.
[[noreturn]] void become_ssh_session(const std::vector<std::string>& command, const Site& site,
                                     const char* job_pids) {
  const char* mark = getenv("CGLEASH_CHAINED");
  if (!site.chain || (mark != nullptr && std::string_view(mark) == job_pids)) become(command, std::nullopt);
  setenv("CGLEASH_CHAINED", job_pids, 1);
  become(command, site.chain);
}

// The starter sets these variables after the job's own.
Job read_job(std::vector<std::string> command, bool in_docker) {
  Job job{.command = std::move(command), .in_docker = in_docker};
  const auto read = [&job](Ad& ad, Ad (*reader)(const char*), const char* variable) {
    try {
      ad = reader(getenv(variable));
    } catch (const Failure& failure) {
      job.faults.emplace_back(failure.what());
    }
  };
  read(job.ad, read_job_ad, "_CONDOR_JOB_AD");
  if (!job.is_local()) read(job.machine, read_machine_ad, "_CONDOR_MACHINE_AD");
  job.old_starter = !in_docker && is_old_starter(job.machine);
  if (const auto slot = job.slot()) job.cgroup = find_slot_cgroup(*slot, job.machine);
  return job;
}

// The reports that the job and the site ask for, besides the one in the scratch folder.
struct Copies {
  std::vector<ReportFile> files;
  std::vector<std::string> faults;
  std::optional<std::string> name_in_report_dir;
  std::optional<std::string> report_dir_fault;
};

Copies open_copies(const Site& site, const Job& job, Format format) {
  Copies copies;
  const auto add = [&](const std::string& path) -> std::optional<std::string> {
    try {
      copies.files.emplace_back(path, format);
      return std::nullopt;
    } catch (const Failure& failure) {
      return copies.faults.emplace_back(failure.what());
    }
  };
  if (const auto path = job.ad.string("CgleashReport")) add(*path);
  if (site.report_dir) {
    const std::string stem = fmt::format("{}/{}", *site.report_dir, report_name(job.ad));
    std::string path = stem + report_extension(format);
    for (int part = 2; job.restarted && exists(AT_FDCWD, path); ++part) {
      path = fmt::format("{}_part{}{}", stem, part, report_extension(format));
    }
    copies.report_dir_fault = add(path);
    copies.name_in_report_dir = path.substr(path.rfind('/') + 1);
  }
  return copies;
}

// A starter that does not answer is waiting for a slow schedd, and could not handle our exit either. The
// shadow gives an update five minutes. Without a policy that builds on the answer, a job's end is not kept
// waiting.
Seconds chirp_patience(const Site& site, const Job& job) {
  return site.chirp_timeout.value_or(Seconds(job.has_policy() ? 300 : 3));
}

// Tells the starter, the node and the site's records what became of the job.
class Messenger final : public Listener {
 public:
  Messenger(const Site& site, const Job& job, const Plan& plan, const History& history,
            const Sandbox& sandbox, Copies& copies, std::optional<std::string> namespace_status)
      : site_(site),
        job_(job),
        plan_(plan),
        history_(history),
        sandbox_(sandbox),
        copies_(copies),
        namespace_status_(std::move(namespace_status)),
        chirp_(sandbox.chirp_config(getenv("_CONDOR_CHIRP_CONFIG")), job.wants_remote_updates(),
               job.in_docker ? Chirp::Reach::any_address : Chirp::Reach::loopback),
        node_(job.node_socket(),
              {.id = plan.job.id,
               .owner = job.ad.string("Owner"),
               .report = copies.name_in_report_dir,
               .history = plan.history ? std::optional(plan.name_in_history) : std::nullopt,
               .requested = plan.requested}) {
    if (job.wants_remote_updates()) chirp_.connect();
  }

  void starting(const Report& report) override {
    // True if we are never heard from again.
    if (namespace_status_) write_namespace_status(*namespace_status_, {true, SIGKILL});
    write_copies(report);
    chirp_.announce(attributes_at_start(job_, plan_, history_, report));
    node_.tell_start(report.limits.hard);
  }

  void rewritten(const Report& report) override { write_copies(report); }

  Wish running(const LiveFigures& figures, Seconds /*age*/) override {
    node_.tell_figures(figures);
    return {};
  }

  Ending finished(const Report& report, Ending ending) override {
    write_copies(report);
    node_.tell_end();
    if (site_.syslog) send_to_syslog(syslog_line(job_.ad.string("Owner"), report));

    std::optional<std::string> news;
    if (is_news(report)) news = "cgleash: " + report.summary;
    const bool outputs_missing = sandbox_.outputs_missing(job_.ad);
    const Outcome outcome = outcome_of(job_, plan_, history_, report, {ending.exec_error, outputs_missing});
    const Receipt receipt = chirp_.deliver(outcome.attributes, news, chirp_patience(site_, job_));
    const Exit chosen = choose_exit(job_, plan_, report, ending, {receipt, outputs_missing});
    sandbox_.leave_note(chosen.note);
    if (outcome.hold && !chosen.has_our_reason && job_.node_can_hold()) ask_startd(*outcome.hold);
    if (namespace_status_) write_namespace_status(*namespace_status_, chosen.ending);
    return chosen.ending;
  }

  // A starter that has sent a signal is ending the run already, and sends no other.
  void leaving(bool was_signalled, int /*ending_signal*/) override {
    if (!was_signalled) node_.wait_for_hold();
  }

 private:
  // By both ways: condor-node takes seconds but may not be running, and the starter's next update takes
  // minutes.
  void ask_startd(const NodeHold& hold) {
    constexpr Seconds patience{10};  // The startd starts condor-node again 5 s after its end.
    const bool starter_has_it =
        chirp_.deliver({hold_attribute(history_, hold)}, std::nullopt, patience) != Receipt::none;
    if (node_.ask_for(hold, patience) || starter_has_it) return node_.expect_hold();
    say("neither condor-node nor the starter answered, so this node cannot hold the job with that reason.");
  }

  void write_copies(const Report& report) {
    for (ReportFile& copy : copies_.files) {
      try {
        copy.write(report);
      } catch (const Failure& failure) {
        if (report.verdict != Verdict::running) say(failure.what());
      }
    }
  }

  const Site& site_;
  const Job& job_;
  const Plan& plan_;
  const History& history_;
  const Sandbox& sandbox_;
  Copies& copies_;
  std::optional<std::string> namespace_status_;
  Chirp chirp_;
  NodeLink node_;
};

// The arguments start with our own name, which shows whether we stand in for Docker's init.
[[noreturn]] void wrap(const std::vector<std::string>& arguments) {
  refuse_setuid();
  const bool in_docker = arguments.size() > 2 && arguments[0] == docker_init && arguments[1] == "--";
  if (arguments.size() < 2) throw Failure("condor-wrapper needs a command. See cgleash-condor(8).");
  const std::vector<std::string> command(arguments.begin() + (in_docker ? 2 : 1), arguments.end());
  const Site site = read_site();
  if (site.chain && is_already_wrapped()) become(command, std::nullopt);
  const char* job_pids = getenv("_CONDOR_JOB_PIDS");
  if (job_pids != nullptr && is_ssh_session(command, job_pids)) become_ssh_session(command, site, job_pids);

  const char* status_file = getenv("_CONDOR_PID_NS_INIT_STATUS_FILENAME");
  const bool is_init = getpid() == 1 && status_file != nullptr && starts_with_namespace_init(command);
  Job job = read_job({command.begin() + (is_init ? 1 : 0), command.end()}, in_docker);
  // After a checkpoint, the starter still lists the process that has just ended.
  job.restarted = job_pids != nullptr && !trim(job_pids).empty();
  const Sandbox sandbox(getenv("_CONDOR_JOB_AD"));

  Plan plan = plan_job(site, job);
  if (const auto path = sandbox.make_report_path()) {
    plan.report = *path + report_extension(plan.report_format);
    remove_old_file(*plan.report);  // That of the stretch before a checkpoint.
  }
  if (plan.history) plan.name_in_history = new_history_name(plan.job.label);
  plan.timeline = job.ad.string("CgleashTimeline");
  Copies copies = open_copies(site, job, plan.report_format);
  for (const auto& fault : copies.faults) plan.warnings.push_back({fault});
  const History history = read_history(job, plan);

  Messenger messenger(site, job, plan, history, sandbox, copies,
                      is_init ? std::optional<std::string>(status_file) : std::nullopt);
  launch(plan, messenger,
         history.refusal ? history.refusal->reason : setup_refusal(site, job, copies.report_dir_fault));
}

}  // namespace
}  // namespace cgleash::htcondor

int main(int argc, char** argv) {
  try {
    cgleash::htcondor::wrap({argv, argv + argc});
  } catch (const std::exception& error) {
    cgleash::say(error.what());
    return cgleash::status_failure;
  }
}
