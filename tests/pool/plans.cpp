// The site's config, applied to a job.
#include <csignal>

#include "examples.hpp"

namespace cgleash::htcondor {

TEST_CASE("the limit is the slot, unless the site bases it on the request") {
  const Job job = job_in(16000, "RequestMemory = 1000");
  const Plan by_slot = plan_job(site_with(""), job);
  CHECK(by_slot.hard == mebibytes(16000));
  CHECK(by_slot.source == "slot Memory");
  CHECK(by_slot.job.id == "7.0");
  const Plan by_request = plan_job(site_with("base = request\nmargin = 10%"), job);
  CHECK(by_request.hard == mebibytes(1100));
  CHECK(by_request.derivation == "RequestMemory 1000 MiB + 10% margin");
  CHECK(by_request.warnings.empty());
}

TEST_CASE("a margin that HTCondor leaves no room for is capped, and says so") {
  const Plan plan =
      plan_job(site_with("base = request\nmargin = 10%\nsoft = 50%"), job_in(1024, "RequestMemory = 1000"));
  CHECK(plan.hard == mebibytes(1024));
  CHECK(plan.soft == mebibytes(512));
  CHECK(plan.requested == mebibytes(1000));
  CHECK(plan.derivation == "RequestMemory 1000 MiB + 10% margin, capped by the slot's 1 GiB");
}

TEST_CASE("a job may borrow less than the site allows, and never more") {
  const auto loan = [](std::string_view site, std::string_view value) {
    const Plan plan = plan_job(site_with(site), job_in(1000, fmt::format("CgleashBorrow = {}", value)));
    return std::pair(whole_mebibytes(plan.borrow.of(mebibytes(1000))),
                     has(joined(plan.warnings), "is ignored"));
  };
  CHECK(loan("borrow = 50%", "200") == std::pair(200L, false));
  CHECK(loan("borrow = 50%", "\"10%\"") == std::pair(100L, false));
  CHECK(loan("borrow = 50%", "0") == std::pair(0L, false));
  CHECK(loan("borrow = 50%", "\"1G\"") == std::pair(500L, true));
  CHECK(loan("borrow = 50%", "\"plenty\"") == std::pair(500L, true));
  CHECK(loan("", "200") == std::pair(0L, true));
}

TEST_CASE("a job's label is its own, or else its kind of DAG node or its batch's name") {
  const auto label = [](const char* ad) {
    return plan_job(site_with("label = site"), job_in(1000, ad)).job.label;
  };
  CHECK(label("JobBatchName = \"batch\"\nCgleashLabel = \"own\"") == "own");
  CHECK(label("JobBatchName = \"batch\"\nCgleashLabel = \"\"") == "batch");
  CHECK(label("JobBatchName = \"flow.dag+7\"\nDAGNodeName = \"align_s7\"") == "align");
  CHECK(label("") == "site");
  const Plan plan = plan_job(site_with(""), job_in(1000, "AcctGroup = \"bio\"\nRequestCpus = 4"));
  CHECK((!plan.job.label && plan.job.account == "bio" && plan.job.requested_cpus == 4));
}

TEST_CASE("HTCondor's guess at a request never gives less than 128 MiB, and a real request stands") {
  const Site site = site_with("base = request");
  CHECK(plan_job(site, job_in(4096, "RequestMemory = 2\nImageSize = 1250")).hard == mebibytes(128));
  CHECK(plan_job(site, job_in(4096, "RequestMemory = 40\nImageSize = 1250")).hard == mebibytes(40));
  CHECK(plan_job(site, job_in(4096, "RequestMemory = 500\nImageSize = 512000")).hard == mebibytes(500));
}

TEST_CASE("on a static slot, a job that may have made no request has the slot") {
  for (const char* ad : {"RequestMemory = 128", "RequestMemory = 2\nImageSize = 1250"}) {
    Job job = job_in(4096, ad);
    job.machine.set("SlotType", "\"Static\"");
    CHECK(plan_job(site_with("base = request"), job).derivation == "slot Memory 4 GiB");
    job.ad.set("RequestMemory", "100");
    CHECK(plan_job(site_with("base = request"), job).hard == mebibytes(100));
  }
}

TEST_CASE("a job lowers its soft limit, and never raises the site's") {
  const auto soft = [](std::string_view config, std::string_view value) {
    const Plan plan = plan_job(site_with(config), job_in(1000, fmt::format("CgleashSoft = {}", value)));
    CHECK(plan.hard == mebibytes(1000));
    return fmt::format("{}{}", whole_mebibytes(plan.soft.value_or(Bytes{})),
                       plan.warnings.empty() ? "" : " ignored");
  };
  CHECK(soft("", "\"50%\"") == "500");
  CHECK(soft("", "300") == "300");
  CHECK(soft("soft = 80%", "\"600 mb\"") == "600");
  CHECK(soft("soft = 80%", "\"90%\"") == "800 ignored");
  for (const char* value : {"\"max\"", "0", "\"0%\"", "\"200%\"", "2000", "true", "Memory / 2"}) {
    CHECK(soft("soft = 80%", value) == "800 ignored");
  }
}

TEST_CASE("a warning signal with no soft limit comes at 90%, and stops no job") {
  const Plan plan = plan_job(site_with("on-soft = stop"), job_in(1000, "CgleashWarnSignal = \"sigusr1\""));
  CHECK((plan.warn_signal == SIGUSR1 && plan.soft == mebibytes(900) && plan.on_soft == OnSoft::lift));
}

TEST_CASE("a pilot is polled where the starter would hold it for a payload that the kernel killed") {
  const auto pilot = [](std::string_view version) {
    const Plan plan = plan_job(site_with(""), job_in(128, "CgleashOnOom = \"Process\"", version));
    CHECK(plan.on_oom == OnOom::process);
    return plan.enforce;
  };
  CHECK(pilot("24.0.7") == Enforce::poll);
  CHECK(pilot("24.0.8") == Enforce::automatic);
}

TEST_CASE("the site's wrapper runs every job but Docker's, also when another key is wrong") {
  const Site site = site_with("chain = /site/wrapper\nmargin = lots");
  Job job = job_in(128, "");
  CHECK(plan_job(site, job).chain == "/site/wrapper");
  job.in_docker = true;
  CHECK(!plan_job(site, job).chain);
}

TEST_CASE("a run that is only a part of what the request covers says so, and a run from scratch does not") {
  const auto is_a_part = [](const std::string& ad) {
    return plan_job(site_with(""), job_in(128, ad)).unseen_work.has_value();
  };
  const std::string checkpoints = "WantFTOnCheckpoint = true\nSuccessCheckpointExitCode = 85\n";
  const std::string transfers = "Iwd = \"/scratch\"\nOrigIwd = \"/home\"\n";
  for (const std::string& ad : std::vector<std::string>{
           transfers + checkpoints + "CheckpointNumber = 0", transfers + checkpoints + "NumJobStarts = 1",
           transfers + "WhenToTransferOutput = \"ON_EXIT_OR_EVICT\"\nNumJobStarts = 1", "NumJobStarts = 1",
           "NumJobStarts = 1\nNumHolds = 1\nLastHoldReasonCode = 1",
           "WantFTOnCheckpoint = true\nSuccessCheckpointExitCode = 0", "WantCheckpointSignal = true",
           "JobUniverse = 11", "InteractiveJob = true", "PostCmd = \"pack\""}) {
    INFO(ad);
    CHECK(is_a_part(ad));
  }
  for (const std::string& ad : std::vector<std::string>{
           "JobUniverse = 5\nNumJobStarts = 0", checkpoints, "WantFTOnCheckpoint = false",
           transfers + "NumJobStarts = 3", "NumJobStarts = 1\nNumHolds = 1\nLastHoldReasonCode = 34",
           "NumJobStarts = 2\nNumJobCompletions = 2"}) {
    INFO(ad);
    CHECK(!is_a_part(ad));
  }
  Job job = job_in(128, checkpoints);
  job.restarted = true;
  CHECK(plan_job(site_with(""), job).unseen_work);
}

TEST_CASE("keys that describe one run of cgleash do not reach the pool's jobs") {
  const Plan plan =
      plan_job(site_with("memory = 1M\nreport = /r\ntimeline = /t\nuser = 1:1"), job_in(128, ""));
  CHECK(plan.hard == mebibytes(128));
  CHECK((!plan.report && !plan.timeline && !plan.user && plan.warnings.empty()));
}

TEST_CASE("a job tightens its limit with a number of MiB or a size") {
  for (const char* value : {"64", "64.0", "\"64M\"", "\"64 mb\""}) {
    const Plan plan =
        plan_job(site_with("margin = 10%"), job_in(128, fmt::format("CgleashMemory = {}", value)));
    CHECK(plan.hard == mebibytes(64));
    CHECK(plan.derivation == "CgleashMemory 64 MiB");
  }
}

TEST_CASE("no CgleashMemory loosens the limit or turns enforcement off") {
  Dice dice;
  std::vector<std::string> values{"\"max\"", "0",    "\"0\"",      "-5",    "1e30",
                                  "inf",     "true", "Memory * 2", "\"64\""};
  for (int round = 0; round < 300; ++round) {
    std::string junk = dice.text(8);
    std::erase(junk, '\n');
    values.insert(values.end(), {std::to_string(dice.between(1, 3000)), "\"" + junk + "\""});
  }
  const Site site = site_with("base = request\nmargin = 10%");
  for (const auto& value : values) {
    INFO(value);
    const Plan plan = plan_job(site, job_in(16000, "RequestMemory = 1000\nCgleashMemory = " + value));
    REQUIRE(plan.hard.value_or(unlimited) <= mebibytes(1100));
    REQUIRE(plan.enforce == Enforce::automatic);
    REQUIRE((plan.source == "CgleashMemory" || value == "1100" || has(joined(plan.warnings), "is ignored")));
  }
}

TEST_CASE("exemptions go by owner, by user, by a true attribute and by a value") {
  const Site site = site_with(
      "exempt-users = ann, bob@site\nexempt-users = cy\n"
      "exempt-attributes = IsPilot, Group == \"Big Data\", Tier=2");
  REQUIRE(site.faults.empty());
  for (const char* ad : {"Owner = \"ann\"", "Owner = \"cy\"", "User = \"bob@site\"", "ispilot = true",
                         "Group = \"big data\"", "Tier = 2"}) {
    INFO(ad);
    CHECK(plan_job(site, job_in(128, ad)).enforce == Enforce::off);
  }
  for (const char* ad :
       {"Owner = \"anna\"", "User = \"bob@other\"", "IsPilot = false", "Group = \"big\"", "Tier = 20"}) {
    INFO(ad);
    CHECK(plan_job(site, job_in(128, ad)).enforce == Enforce::automatic);
  }
}

TEST_CASE("a bad line is named and ignored, and the lines around it still limit the job") {
  const std::string too_long = "label = " + std::string(300, 'x');
  for (const char* line : {"syslog = yes please", "report-dir = reports", "soft = 200%", "time = 3",
                           "chirp-timeout = 3", "chain = wrapper.sh", "sylog = yes", "colour = blue",
                           "Our settings", "label = \"open", "report-format = xml", too_long.c_str()}) {
    INFO(line);
    const Site site = site_with(fmt::format("base = request\n{}\nmargin = 10%", line));
    const Plan plan = plan_job(site, job_in(1024, "RequestMemory = 100"));
    REQUIRE(plan.warnings.size() == 1);
    CHECK((has(plan.warnings[0].text, "site.conf, line 2") && plan.warnings[0].aloud));
    CHECK((plan.enforce == Enforce::automatic && plan.hard == mebibytes(110)));
  }
  CHECK(site_with("syslog = yes\nsyslog = yes please").syslog);
}

TEST_CASE("after a bad line that may have meant to spare jobs, they are only measured") {
  const std::string too_long = "exempt-users = " + std::string(300, 'x');
  for (const char* lines : {"enforce = of", "enforce off", "enfroce = off", "Enforcement = off",
                            "exempt = ann", "exempt-groups = bio", "exempt_user = ann",
                            "exempt-attributes = A != 1", "exempt-attributes = A == 1 && B", too_long.c_str(),
                            "exempt-users = ann,\n  bob", "margin = lots", "marign = 10%", "borrow = half",
                            "on-oom = one", "time = 1h\ntime = never", "base = request\nbase = slots"}) {
    INFO(lines);
    const Plan plan = plan_job(site_with(lines), job_in(128, ""));
    CHECK((has(joined(plan.warnings), "site.conf") && has(joined(plan.warnings), "only measured")));
    CHECK((plan.enforce == Enforce::off && plan.forgiving));
  }
}

TEST_CASE("drop-ins replace values and add to lists, and a broken one leaves the others in force") {
  const Folder folder;
  folder.write("cgleash.conf", "base = slot\nexempt-users = ann\n");
  folder.write("conf.d/b.conf", "no such key = 1\n");
  folder.write("conf.d/c.conf", "base = request\nexempt-users = bob\non-setup-failure = refuse\n");
  const Site site = read_site(folder.path);
  CHECK(site.base == Base::request);
  CHECK(site.exempt_users == std::vector<std::string>{"ann", "bob"});
  CHECK(site.on_setup_failure == OnSetupFailure::refuse);
  CHECK(has(joined(site.faults), "b.conf, line 1"));
}

TEST_CASE("a config folder that cannot be listed is a fault of the set-up, and the main file still counts") {
  const Folder folder;
  folder.write("cgleash.conf", "on-setup-failure = refuse\n");
  folder.write("conf.d", "not a folder");
  const Site site = read_site(folder.path);
  CHECK(site.on_setup_failure == OnSetupFailure::refuse);
  CHECK((has(joined(site.faults), "cannot read the config folder") && site.may_spare_jobs));
}

TEST_CASE("only a site that asks for it refuses a job for a fault in the config, an ad or its folder") {
  const Site strict = site_with("on-setup-failure = refuse");
  Job job = job_in(128, "");
  CHECK(!setup_refusal(strict, job, std::nullopt));
  CHECK(setup_refusal(strict, job, "folder") == "folder");
  job.faults = {"ad"};
  CHECK(setup_refusal(strict, job, "folder") == "ad");
  CHECK(has(setup_refusal(site_with("on-setup-failure = refuse\nbase = x"), job, "folder").value_or(""),
            "line 2"));
  CHECK(!setup_refusal(site_with("base = x"), job, "folder"));
  CHECK(!setup_refusal(site_with("on-setup-failure = refuse\nenforce = off"), job, "folder"));
}

TEST_CASE("a job that is marked as under the policy, but lacks its rule, is limited and told so") {
  const auto plan_for = [](std::string_view ad, std::string_view config = "") {
    return plan_job(site_with(config), job_in(128, ad));
  };
  const std::string replaced = std::string(under_policy) + "OnExitHold = ExitCode == 1";
  for (const std::string& ad : {std::string("CgleashHolds = true"), replaced}) {
    const Plan plan = plan_for(ad);
    CHECK(plan.hard == mebibytes(128));
    CHECK(has(joined(plan.warnings), "lacks the rule CgleashExitHold"));
    CHECK(plan.warnings.at(0).aloud);
    CHECK(!plan_for(ad, "enforce = off").warnings.at(0).aloud);
  }
  for (const char* ad : {"", "CgleashHolds = false", under_policy}) CHECK(plan_for(ad).warnings.empty());
}

TEST_CASE("the kernel never kills where an old starter would requeue the job") {
  Dice dice;
  const Site site = site_with("base = request\nenforce = kernel");
  int polled = 0;
  for (int round = 0; round < 1000; ++round) {
    const auto slot = dice.between(128, 4096);
    const auto request = dice.between(1, slot);
    const auto ad = fmt::format("RequestMemory = {}", request);
    const Plan old = plan_job(site, job_in(slot, ad, old_version));
    REQUIRE((old.enforce == Enforce::poll || request * 10 >= slot * 9));
    REQUIRE((old.enforce == Enforce::kernel || request * 100 < slot * 92));
    REQUIRE(!old.end_by_oom_kill);
    polled += old.enforce == Enforce::poll ? 1 : 0;
    const Plan current = plan_job(site, job_in(slot, ad));
    REQUIRE((current.enforce == Enforce::kernel && current.end_by_oom_kill));
  }
  CHECK((polled > 0 && polled < 1000));
}

}  // namespace cgleash::htcondor
