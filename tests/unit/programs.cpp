// Programs' names, and what each is found to hold.
#include "launcher/judge/programs.hpp"

#include "checks.hpp"

using namespace cgleash;

namespace {

// The words are separated by "|". The kernel's name is the start of the first one's, unless it is given.
std::string name_for(std::string words, std::string_view short_name = "") {
  const std::string first(base_name(std::string_view(words).substr(0, words.find('|'))).substr(0, 15));
  std::ranges::replace(words, '|', '\0');
  return program_name(short_name.empty() ? first : short_name, words + '\0');
}

struct ListedJob {
  ProgramFigures figures;
  Programs programs{figures};
  NeedEstimate need;
  std::map<int, std::string> commands;
  int arguments_read = 0;
  Readers read{.share = [](int /*pid*/, const ProcessStatus& /*status*/) { return std::nullopt; },
               .text =
                   [this](int pid, std::string_view /*file*/) {
                     ++arguments_read;
                     return commands.at(pid);
                   }};
  Seconds at{};

  Process started(int pid, const std::string& name, Bytes size) {
    commands[pid] = name;
    return {pid, {.name = name, .arguments_at = pid}, {.anonymous = size, .high_water = size}, size};
  }

  static Process forked(int pid, Process parent, Bytes size) {
    parent.stat.parent = parent.pid;
    parent.stat.never_execed = true;
    return {pid, parent.stat, {.anonymous = size, .high_water = size}, size};
  }

  void look(const Processes& processes, Bytes total, bool is_whole = true) {
    need.add({.need = total});
    programs.add(processes, is_whole, need, {read, at += Seconds(1)});
    programs.publish(need.need(), {}, at);
  }

  Program program(const std::string& name) {
    const auto found = std::ranges::find(figures.table, name, &Program::name);
    return found != figures.table.end() ? *found : Program{};
  }
};

}  // namespace

TEST_CASE("a name is the program with its script or subcommand") {
  const auto [words, name] = GENERATE(table<std::string, std::string>({
      {"/usr/bin/python3.11|-u|-W|ignore|-Xfrozen_modules=off|/work/call.py|in.bam", "python3.11 call.py"},
      {"python3|-m|pkg.train|--epochs|3", "python3 pkg.train"},
      {"python3|my script.py", "python3 my script.py"},
      {"bash|-euo|pipefail|./run.sh|sample1", "bash run.sh"},
      {"perl|-w|-I|lib|-MTime::HiRes|count.pl", "perl count.pl"},
      {"/usr/lib/R/bin/exec/R|--no-echo|--no-restore|--file=fit.R|--args|x", "R fit.R"},
      {"julia|-t|4|--project=.|model.jl", "julia model.jl"},
      {"node|--require|./hook.js|index.js", "node index.js"},
      {"java|-Xmx4g|-cp|a.jar:b.jar|org.example.Main|x", "java org.example.Main"},
      {"java|-jar|/opt/gatk-package-4.5.jar|HaplotypeCaller|-R|ref.fa",
       "java gatk-package-4.5.jar HaplotypeCaller"},
      {"bash|+x|+o|history|run.sh", "bash run.sh"},
      {"python3|/dev/fd/63", "python3"},
      {"python3|/work/.snakemake/scripts/tmp8o6kl8i1.call.py", "python3 call.py"},
      {"samtools|sort|-o|out.bam", "samtools sort"},
      {"bwa-mem2|mem|ref.fa", "bwa-mem2 mem"},
      {"./mytool|index|ref.fa", "mytool index"},
      {"/usr/lib/gcc/cc1plus|-quiet|main.cpp", "cc1plus"},
      {"a_program_with_a_long_name", "a_program_with_a_long_name"},
  }));
  CHECK(name_for(words) == name);
}

TEST_CASE("no other argument is ever in a name") {
  const std::string words =
      GENERATE("login|swordfish", "mysql|-pswordfish", "curl|https://me:swordfish@example.org/",
               "python3|call.py|swordfish", "python3|-c|swordfish|swordfish", "python3|-uc|swordfish",
               "python3|-Ic|swordfish", "python3|-mpip|swordfish", "perl|-We|swordfish",
               "java|--module=app/Main|swordfish", "python3|-cpass|swordfish", "python3|-|swordfish",
               "python3|-W||call.py|swordfish", "sh|-ec|swordfish", "bash|-o|pipefail|-c|swordfish",
               "sh|-s|--|swordfish", "perl|-lane|swordfish", "perl|-l|count.pl|swordfish",
               "perl|-C|count.pl|swordfish", "perl|-E|swordfish", "ruby|-e|swordfish", "node|-p|swordfish",
               "node|--eval=1|swordfish", "node|--print|swordfish", "node|--inspect-port|swordfish|n.js",
               "bash|+e|-c|swordfish", "java|@swordfish", "R|--no-echo|-e|swordfish", "R|--args|swordfish",
               "java|-Dkey=swordfish|Main|swordfish", "java|-cp||Main|swordfish", "java|@options|swordfish",
               "java|-jar|app.jar|swordfish", "git|-c|http.token=swordfish|fetch", "git|token=swordfish",
               "awk|/swordfish/", "go-sqlcmd|swordfish", "conda-login|swordfish", "sh|git|swordfish");
  CHECK_FALSE(mentions(name_for(words), "swordfish"));
}

TEST_CASE("a title that a program has given itself is cut to its first word") {
  CHECK(name_for("swordfish|300", "sleep") == "sleep");
  CHECK(name_for("worker https://example.org/swordfish", "worker https://") == "worker");
  CHECK(name_for("postgres: admin swordfish", "postgres") == "postgres");
  CHECK(name_for("-bash", "bash") == "bash");
}

TEST_CASE_METHOD(ListedJob, "a pool too large for its shares to be read still counts its shared pages once") {
  const Process parent = started(10, "pool", 10'000_MiB);
  look({parent, forked(11, parent, 11'000_MiB), forked(12, parent, 11'000_MiB), started(13, "gzip", 500_MiB)},
       12'500_MiB);
  CHECK(program("pool").peak == 12'000_MiB);
  CHECK(program("pool").runs == 1);
  CHECK(program("gzip").peak == 500_MiB);
  CHECK(figures.step.processes == 3);
}

TEST_CASE_METHOD(ListedJob,
                 "the parts of a peak are from the list that read the shares, on either side of it") {
  const Process first = started(10, "prepare", 80_MiB);
  const Process second = started(20, "call", 40_MiB);
  const Processes pools{first, forked(11, first, 80_MiB), second, forked(21, second, 100_MiB)};
  read.share = [](int pid, const ProcessStatus& /*status*/) {
    return ProcessShare{.anonymous = pid == 21 ? 80_MiB : 40_MiB};
  };
  for (const Bytes total : {201_MiB, 200_MiB, 202_MiB}) look(pools, total);
  CHECK(program("prepare").at_jobs_peak == 80_MiB);
  CHECK(program("call").at_jobs_peak == 120_MiB);
}

TEST_CASE_METHOD(ListedJob, "the pages of a program that is exiting are not put down to a pool") {
  const Process parent = started(10, "pool", 100_MiB);
  look({parent, forked(11, parent, 100_MiB), forked(12, parent, 100_MiB)}, 600_MiB, false);
  CHECK(program("pool").peak == 100_MiB);
  CHECK(programs.wants_list(600_MiB));
}

TEST_CASE_METHOD(ListedJob, "the arguments of a process that may hang are not read until it has run") {
  Process stuck = started(10, "cp", 50_MiB);
  stuck.stat.state = 'D';
  for (int turn = 0; turn < 3; ++turn) look({stuck}, 50_MiB);
  CHECK(arguments_read == 0);
  ++stuck.stat.faults;
  for (int turn = 0; turn < 3; ++turn) look({stuck}, 50_MiB);
  CHECK(arguments_read == 1);
  CHECK(program("cp").peak == 50_MiB);
}

TEST_CASE_METHOD(ListedJob, "a victim that no look has seen is named, and the step before it is not") {
  look({started(10, "prepare", 200_MiB)}, 200_MiB);
  need.add({.need = 256_MiB});
  programs.add_death({.pid = 11, .signal = SIGKILL, .high_water = 255_MiB, .name = "python3"});
  programs.publish(need.need(), {}, at);
  CHECK(figures.step.name == "python3");
  CHECK(figures.table.front().name == "python3");
  CHECK(program("prepare").at_jobs_peak == 1_MiB);
}

TEST_CASE_METHOD(ListedJob, "a step that had ended has no part in a peak that files in tmpfs set") {
  look({started(10, "prepare", 150_MiB)}, 150_MiB);
  need.add({.need = 250_MiB, .shared = 200_MiB});
  programs.add({started(11, "call", 50_MiB)}, true, need, {read, at});
  programs.publish(need.need(), {}, at);
  CHECK(program("prepare").at_jobs_peak == Bytes{});
  CHECK(program("call").at_jobs_peak == 50_MiB);
}

TEST_CASE_METHOD(ListedJob, "what each held at a peak that no look came close to is not known") {
  look({started(10, "prepare", 204_MiB)}, 204_MiB);
  need.add({.need = 219_MiB});
  look({started(11, "call", 67_MiB)}, 67_MiB);
  CHECK(program("prepare").peak == 204_MiB);
  CHECK_FALSE(program("prepare").at_jobs_peak);
}

TEST_CASE_METHOD(ListedJob,
                 "thousands of programs leave a short table, which still has the large one's runs") {
  for (int pid = 1; pid <= 2000; ++pid) {
    const bool is_large = pid % 500 == 0;
    const Bytes size = is_large ? 90_MiB : kibibytes(1000 + pid);
    look({started(pid, is_large ? "large" : fmt::format("step{}", pid), size)}, size);
  }
  CHECK(figures.table.size() == 20);
  CHECK(figures.table.front().name == "large");
  CHECK(figures.table.front().runs == 4);
  CHECK(figures.table.front().running == Seconds(3));
  CHECK(figures.table.at(1).name == "step1999");
}
