// The site's policy, applied to a job.
#include "examples.hpp"

namespace cgleash::htcondor {

TEST_CASE("the limit is the slot, unless the site bases it on the request") {
  const Job job = job_in(16000, "RequestMemory = 1000");
  const Plan by_slot = plan_job(site_with(""), job);
  CHECK(by_slot.hard == mebibytes(16000));
  CHECK(by_slot.source == "slot Memory");
  CHECK(by_slot.job_id == "7.0");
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

TEST_CASE("HTCondor's guess at a request never gives less than 128 MiB, and a real request stands") {
  const Site site = site_with("base = request");
  CHECK(plan_job(site, job_in(4096, "RequestMemory = 2\nImageSize = 1250")).hard == mebibytes(128));
  CHECK(plan_job(site, job_in(4096, "RequestMemory = 40\nImageSize = 1250")).hard == mebibytes(40));
  CHECK(plan_job(site, job_in(4096, "RequestMemory = 500\nImageSize = 512000")).hard == mebibytes(500));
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

TEST_CASE("a bad value is named with its place, and the job is only measured") {
  for (const char* line :
       {"base = job", "margin = lots", "report-dir = reports", "syslog = maybe", "soft = 200%",
        "exempt-attributes = A != 1", "exempt-attributes = A == 1 && B", "chirp-timeout = 3"}) {
    INFO(line);
    const Plan plan = plan_job(site_with(line), job_in(128, ""));
    CHECK(has(joined(plan.warnings), "site.conf, line 1"));
    CHECK(plan.enforce == Enforce::off);
    CHECK(plan.forgiving);
  }
}

TEST_CASE("drop-ins replace values and add to lists, and a broken one leaves the others in force") {
  const Folder folder;
  folder.write("cgleash.conf", "base = slot\nexempt-users = ann\n");
  folder.write("conf.d/b.conf", "no such key = 1\n");
  folder.write("conf.d/c.conf", "base = request\nexempt-users = bob\non-setup-failure = refuse\n");
  const Site site = make_site(read_site_config(folder.path));
  CHECK(site.base == Base::request);
  CHECK(site.exempt_users == std::vector<std::string>{"ann", "bob"});
  CHECK(site.on_setup_failure == OnSetupFailure::refuse);
  CHECK(has(joined(site.faults), "b.conf, line 1"));
}

TEST_CASE("a config folder that cannot be listed is a fault of the set-up, and the main file still counts") {
  const Folder folder;
  folder.write("cgleash.conf", "on-setup-failure = refuse\n");
  folder.write("conf.d", "not a folder");
  const Site site = make_site(read_site_config(folder.path));
  CHECK(site.on_setup_failure == OnSetupFailure::refuse);
  CHECK(has(joined(site.faults), "cannot read the config folder"));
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
