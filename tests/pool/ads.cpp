// Reading what the starter hands over.
#include <sys/stat.h>
#include <unistd.h>

#include "cgleash/files.hpp"
#include "examples.hpp"
#include "htcondor/sandbox.hpp"

namespace cgleash::htcondor {
namespace {

std::string fixture(std::string_view name) { return fmt::format("{}/{}", FIXTURES, name); }

std::string fault_of(Ad (*read)(const char*), const char* path) {
  try {
    read(path);
  } catch (const Failure& failure) {
    return failure.what();
  }
  return "no fault";
}

}  // namespace

TEST_CASE("the ads of real starters give the job, its slot and its request") {
  struct Sample {
    std::string name;
    std::int64_t slot;
    Bytes request;
    bool old;
  };
  for (const auto& sample : {Sample{"23.9-no-request", 128, mebibytes(128), true},
                             Sample{"25.14-request-100", 128, mebibytes(100), false},
                             Sample{"25.14-request-expression", 384, mebibytes(300) + kibibytes(512), false},
                             Sample{"25.14-second-try", 512, mebibytes(400), false}}) {
    INFO(sample.name);
    const Job job{{"job"},
                  read_job_ad(fixture(sample.name + ".job.ad").c_str()),
                  read_machine_ad(fixture(sample.name + ".machine.ad").c_str())};
    CHECK(job.ad.string("owner") == "job");
    CHECK(plan_job(site_with(""), job).hard == mebibytes(sample.slot));
    CHECK(plan_job(site_with("base = request"), job).hard == sample.request);
    CHECK(is_old_starter(job.machine) == sample.old);
  }
}

TEST_CASE("a missing or damaged ad is named") {
  const Folder folder;
  CHECK(has(fault_of(read_job_ad, nullptr), "$_CONDOR_JOB_AD"));
  CHECK(has(fault_of(read_machine_ad, ""), "$_CONDOR_MACHINE_AD"));
  CHECK(has(fault_of(read_machine_ad, "/no/such.ad"), "machine ad \"/no/such.ad\": No such file"));
  CHECK(has(fault_of(read_job_ad, folder.path.c_str()), "Is a directory"));
  for (const char* text : {"", "Memory", "Memory =", "= 1", "Memory = 0", "Memory = -1", "Memory = nan",
                           "Memory = 1e99", "Memory = \"128\"", "Memory = 128 * 2"}) {
    INFO(text);
    const auto path = folder.write("bad.ad", text);
    CHECK(has(fault_of(read_machine_ad, path.c_str()), fmt::format("machine ad \"{}\" is damaged", path)));
  }
  const std::string pipe = folder.path + "/pipe";
  REQUIRE(mkfifo(pipe.c_str(), 0600) == 0);
  CHECK(has(fault_of(read_job_ad, pipe.c_str()), "damaged"));
}

TEST_CASE("a BOM, CRLF, blank lines and letter case change nothing") {
  const Ad ad("\xEF\xBB\xBFMEMORY=128\r\n\r\n  owner  =  \"a b\" \r\nFlag = TRUE\r\nGone = Undefined");
  CHECK(ad.megabytes("Memory") == mebibytes(128));
  CHECK(ad.string("Owner") == "a b");
  CHECK(ad.boolean("flag") == true);
  CHECK(!ad.expression("Gone"));
}

TEST_CASE("an expression is not taken for a literal") {
  const Ad ad("A = \"x\" + \"y\"\nB = 1 + 1\nC = true || D\nE = 99999999999\n");
  CHECK(!ad.string("A"));
  CHECK(!ad.count("B"));
  CHECK(!ad.megabytes("B"));
  CHECK(!ad.boolean("C"));
  CHECK(!ad.count("E"));
}

TEST_CASE("any string that the starter can write reads back, and cannot pose as another attribute") {
  Dice dice;
  for (int round = 0; round < 2000; ++round) {
    std::string value = dice.text(30) + " Memory = 9 " + dice.text(30);
    std::erase(value, '\n');
    std::string literal;
    for (const char c : value) literal += c == '"' ? "\\\"" : std::string(1, c);
    const Ad ad(fmt::format("Memory = 128\nArgs = \"{}\"\n", literal));
    REQUIRE(ad.string("Args") == value);
    REQUIRE(ad.megabytes("Memory") == mebibytes(128));
  }
}

TEST_CASE("a corrupted job ad is refused or keeps the job within its slot and margin") {
  Dice dice;
  const std::string whole = read_file(AT_FDCWD, fixture("25.14-second-try.job.ad")).value_or("");
  const Site site = site_with("base = request\nmargin = 10M");
  int planned = 0;
  for (int round = 0; round < 300; ++round) {
    std::string text = whole;
    const auto at = round % 2 == 0 ? text.find("\nRequestMemory = ") + 17 : dice.below(text.size());
    text.replace(at, dice.below(4), round % 4 == 0 ? std::to_string(dice.below(99999)) : dice.text(4));
    std::optional<Ad> ad;
    try {
      ad.emplace(text);
    } catch (const Failure& failure) {
      REQUIRE(has(failure.what(), "line "));
      continue;
    }
    REQUIRE(plan_job(site, {{"job"}, *ad, machine_ad(512)}).hard.value_or(unlimited) <= mebibytes(522));
    ++planned;
  }
  CHECK(planned > 100);
}

TEST_CASE("a starter is old before 24.8, or in the long-term series before 24.0.8") {
  for (const char* version : {"10.9.0", "23.0.28", "23.9.6", "23.10.29", "24.0.7", "24.1.1", "24.7.3"}) {
    CHECK(is_old_starter(machine_ad(1, version)));
  }
  for (const char* version :
       {"24.0.8", "24.0.23", "24.8.1", "24.12.4", "25.0.1", "25.1.0", "100.0.0", "x.y"}) {
    CHECK(!is_old_starter(machine_ad(1, version)));
  }
}

TEST_CASE("a job restarted after a checkpoint is not taken for an ssh session") {
  const std::vector<std::string> sshd{"/usr/sbin/sshd", "-i", "-f", "/x/.condor_ssh_to_job_1/sshd_config"};
  const std::string living = std::to_string(getpid());
  CHECK(is_ssh_session(sshd, living));
  CHECK(!is_ssh_session(std::vector<std::string>{"./job"}, living));
  for (const char* pids : {"", "-1", "0", "2000000000"}) CHECK(!is_ssh_session(sshd, pids));
}

TEST_CASE("the chirp config is read only from the slot's folder") {
  const Folder folder;
  const Sandbox sandbox(folder.write("scratch/.job.ad", "").c_str());
  CHECK(sandbox.chirp_config(folder.write("scratch/.chirp.config", "flat").c_str()) == "flat");
  CHECK(sandbox.chirp_config(folder.write("user/.chirp.config", "nested").c_str()) == "nested");
  const auto elsewhere = folder.write("home/.chirp.config", "elsewhere");
  std::filesystem::create_symlink(elsewhere, folder.path + "/scratch/link");
  for (const auto& path :
       {elsewhere, folder.path + "/scratch/../home/.chirp.config", folder.path + "/scratch/link"}) {
    CHECK(sandbox.chirp_config(path.c_str()).empty());
  }
  CHECK(sandbox.chirp_config(nullptr).empty());
}

TEST_CASE("only outputs that are listed, transferred and absent are missing") {
  const Folder folder;
  const Sandbox sandbox(folder.write(".job.ad", "").c_str());
  folder.write("made", "");
  const auto missing = [&](std::string_view list, std::string_view iwd) {
    return sandbox.outputs_missing(Ad(fmt::format("Iwd = \"{}\"\nTransferOutput = \"{}\"", iwd, list)));
  };
  CHECK(missing("made, absent", folder.path));
  CHECK(!missing(" made ,", folder.path));
  CHECK(!missing("", folder.path));
  CHECK(!missing("absent", "/shared/home"));
}

}  // namespace cgleash::htcondor
