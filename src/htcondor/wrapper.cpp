#include "cgleash/htcondor/wrapper.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "cgleash/htcondor/chirp.hpp"
#include "cgleash/htcondor/records.hpp"
#include "cgleash/htcondor/sandbox.hpp"
#include "cgleash/report/report_file.hpp"
#include "cgleash/request/config.hpp"
#include "cgleash/run.hpp"
#include "cgleash/supervise/privileges.hpp"
#include "cgleash/sys/command.hpp"

namespace cgleash::htcondor {
namespace {

[[noreturn]] void become(const std::vector<std::string>& command) {
  execv(command.front().c_str(), exec_array(command).data());
  const int error = errno;
  say(fmt::format("cannot execute {}: {}.", in_quotes(command.front()), reason(error)));
  end_process({false, error == ENOENT ? status_not_found : status_cannot_execute});
}

// The starter sets these variables after the job's own.
Job read_job(std::vector<std::string> command) {
  Job job{.command = std::move(command)};
  const auto read = [&job](Ad& ad, Ad (*reader)(const char*), const char* variable) {
    try {
      ad = reader(getenv(variable));
    } catch (const Failure& failure) {
      job.faults.emplace_back(failure.what());
    }
  };
  read(job.ad, read_job_ad, "_CONDOR_JOB_AD");
  read(job.machine, read_machine_ad, "_CONDOR_MACHINE_AD");
  if (const auto slot = job.slot()) job.cgroup = find_slot_cgroup(*slot);
  return job;
}

// Tells the starter, and the site's records, what became of the job.
class Messenger final : public Listener {
 public:
  Messenger(const Site& site, const Job& job, std::optional<std::string> namespace_status)
      : site_(site),
        job_(job),
        namespace_status_(std::move(namespace_status)),
        sandbox_(getenv("_CONDOR_JOB_AD")),
        chirp_(sandbox_.chirp_config(getenv("_CONDOR_CHIRP_CONFIG")), wants_remote_updates(job.ad)) {
    if (wants_remote_updates(job.ad)) chirp_.connect();
  }

  // Returns why the site's folder cannot be used, if it cannot.
  std::optional<std::string> place_reports(Plan& plan) {
    const std::string extension = report_extension(plan.report_format);
    if (const auto path = sandbox_.make_report_path()) plan.report = *path + extension;
    plan.timeline = job_.ad.string("CgleashTimeline");
    if (const auto path = job_.ad.string("CgleashReport")) add_copy(*path, plan);
    if (!site_.report_dir) return std::nullopt;
    return add_copy(fmt::format("{}/{}{}", *site_.report_dir, report_name(job_.ad), extension), plan);
  }

  void starting(const Report& report) override {
    // True if we are never heard from again.
    if (namespace_status_) write_namespace_status(*namespace_status_, {true, SIGKILL});
    write_copies(report);
    chirp_.announce(job_attributes(job_, report));
  }

  Ending finished(const Report& report, Ending ending) override {
    write_copies(report);
    if (site_.syslog) send_to_syslog(syslog_line(job_.ad, report));

    const bool not_started = report.verdict == Verdict::not_started;
    std::optional<std::string> news;
    if (is_news(report)) news = "cgleash: " + report.summary;
    const bool taken = chirp_.deliver(job_attributes(job_, report), news, site_.chirp_timeout);
    if (not_started && !(taken && has_hold_policy(job_.ad))) {
      sandbox_.hold_by_transfer(job_.ad, ending.number);
    }

    ending = choose_ending(job_.ad, report, ending, {taken, sandbox_.outputs_missing(job_.ad)});
    if (namespace_status_) write_namespace_status(*namespace_status_, ending);
    return ending;
  }

 private:
  std::optional<std::string> add_copy(const std::string& path, Plan& plan) {
    try {
      copies_.emplace_back(path, plan.report_format);
      return std::nullopt;
    } catch (const Failure& failure) {
      return plan.warnings.emplace_back(failure.what());
    }
  }

  void write_copies(const Report& report) {
    for (const ReportFile& copy : copies_) {
      try {
        copy.write(report);
      } catch (const Failure& failure) {
        if (report.verdict != Verdict::running) say(failure.what());
      }
    }
  }

  const Site& site_;
  const Job& job_;
  std::optional<std::string> namespace_status_;
  Sandbox sandbox_;
  Chirp chirp_;
  std::vector<ReportFile> copies_;
};

}  // namespace

void wrap(const std::vector<std::string>& command) {
  refuse_setuid();
  if (command.empty()) throw Failure("condor-wrapper needs a command. See cgleash-condor(8).");
  const char* job_pids = getenv("_CONDOR_JOB_PIDS");
  if (is_ssh_session(command, job_pids != nullptr ? job_pids : "")) become(command);

  const char* status_file = getenv("_CONDOR_PID_NS_INIT_STATUS_FILENAME");
  const bool is_init = getpid() == 1 && status_file != nullptr && starts_with_namespace_init(command);
  const Job job = read_job({command.begin() + (is_init ? 1 : 0), command.end()});
  const Site site = make_site(read_site_config());
  Plan plan = plan_job(site, job);
  Messenger messenger(site, job, is_init ? std::optional<std::string>(status_file) : std::nullopt);
  const auto folder_fault = messenger.place_reports(plan);

  if (const auto why = reason_to_give_up(job)) refuse(plan, messenger, *why);
  if (!plan.forgiving) {
    if (!site.faults.empty()) refuse(plan, messenger, site.faults.front());
    if (!job.faults.empty()) refuse(plan, messenger, job.faults.front());
    if (folder_fault) refuse(plan, messenger, *folder_fault);
  }
  run(plan, messenger);
}

}  // namespace cgleash::htcondor
