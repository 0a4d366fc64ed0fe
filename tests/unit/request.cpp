// From what users type to a plan.
#include <csignal>

#include "cgleash/launch.hpp"
#include "cgleash/settings.hpp"
#include "checks.hpp"

using namespace cgleash;

namespace {

CommandLine line_of(std::vector<const char*> words, OtherWords others = OtherWords::command) {
  words.insert(words.begin(), "cgleash");
  auto line = parse_command_line(known_keys(), static_cast<int>(words.size()), words.data(), others);
  if (line.fault) throw Failure("{}", *line.fault);
  return line;
}

Plan plan_of(std::vector<const char*> words, std::string_view config = "", const Plan& job = {}) {
  auto line = line_of(std::move(words));
  Settings site;
  parse_config(config, "site.conf", [&](auto text, auto& place) { store_line(text, place, site); });
  line.settings.merge(site);
  return make_plan(line.settings, job, line.words);
}

}  // namespace

TEST_CASE("sizes are binary in every spelling") {
  for (const char* text : {"2G", "2gb", "2 GiB", "2Gi", " 2 GB ", "2048M", "2.0g", "2147483648B"}) {
    CAPTURE(text);
    CHECK(parse_size(text) == 2048_MiB);
  }
  CHECK(parse_size("1.5G") == 1536_MiB);
  CHECK(parse_size("300m") == 300_MiB);
  CHECK(parse_size(".5k") == Bytes{512});
  CHECK(parse_size("0") == Bytes{});
  CHECK(parse_size("MAX") == unlimited);
}

TEST_CASE("a bad size is refused with its cause") {
  const auto [text, cause] =
      GENERATE(table<const char*, const char*>({{"2048", "2048M"},
                                                {"-1G", "negative"},
                                                {"1e30G", "exponent"},
                                                {"2,5G", "comma"},
                                                {"1.2.3G", "decimal point"},
                                                {"4 bananas", "unit"},
                                                {"", "number"},
                                                {"99999999999999999999G", "too large"}}));
  CAPTURE(text);
  CHECK(mentions(refusal_of([given = text] { parse_size(given); }), cause));
}

TEST_CASE("durations and signals are read as people write them") {
  CHECK(parse_duration("90s") == Seconds(90));
  CHECK(parse_duration("1.5 MIN") == Seconds(90));
  CHECK(mentions(refusal_of([] { parse_duration("90"); }), "unit"));
  CHECK(parse_duration("1h30m") == Seconds(5400));
  CHECK(parse_duration("2 d 4 H 5min 0.5s") == Seconds(187'500.5));
  CHECK(parse_duration("1m500ms") == Seconds(60.5));
  for (const char* unclear : {"1h30", "30m1h", "1h1h", "1h-5m", "1h30:00"}) {
    CHECK(mentions(refusal_of([&] { parse_duration(unclear); }), in_quotes(unclear)));
  }
  CHECK(parse_signal("usr1") == SIGUSR1);
  CHECK(parse_signal("SIGTERM") == SIGTERM);
  CHECK(parse_signal("RTMIN+2") == SIGRTMIN + 2);
  CHECK(parse_signal("10") == 10);
  CHECK(mentions(refusal_of([] { parse_signal("0"); }), "not a signal"));
}

TEST_CASE("--mem is --memory") {
  CHECK(plan_of({"--mem", "64M", "ls"}).hard == 64_MiB);
  CHECK(plan_of({"--memory", "1G", "--mem=64M", "ls"}).hard == 64_MiB);
}

TEST_CASE("only a limit above the machine's memory gets a warning") {
  CHECK(mentions(plan_of({"-m", "1000T", "ls"}).warnings.at(0).text, "above this machine's memory"));
  CHECK(plan_of({"-m", "1000T", "ls"}).warnings.at(0).aloud);
  CHECK(plan_of({"-m", "64M", "--margin", "1000T", "ls"}).warnings.size() == 1);
  CHECK(plan_of({"-m", "64M", "ls"}).warnings.empty());
  CHECK(plan_of({"-m", "max", "ls"}).warnings.empty());
}

TEST_CASE("options end at the first word that is not one") {
  const Plan plan = plan_of({"-vm64M", "ls", "-m", "1G", "--", "--help"});
  CHECK(plan.command == std::vector<std::string>{"ls", "-m", "1G", "--", "--help"});
  CHECK(plan.hard == 64_MiB);
  CHECK(plan.verbosity == Verbosity::verbose);
  CHECK(plan_of({"--", "-v"}).command == std::vector<std::string>{"-v"});
  CHECK(mentions(refusal_of([] { plan_of({"--memroy", "1G", "ls"}); }), "--memory"));
}

TEST_CASE("a value arrives as it was typed, in every spelling of its option") {
  const std::string value = GENERATE("1.5G", "/a b", "a,b", "a\nb", "\xff\xfe", "-v", "=", "-");
  CAPTURE(value);
  for (const char* option : {"-m", "-vqm", "--memory"}) {
    CHECK(line_of({option, value.c_str(), "job"}).settings.at("memory").value == value);
  }
  for (const char* option : {"-m", "-vqm", "--memory="}) {
    CHECK(line_of({(option + value).c_str(), "job"}).settings.at("memory").value == value);
  }
}

TEST_CASE("an option's last value counts, even an empty one, and every input is kept") {
  CHECK(line_of({"--label=a", "--label=", "job"}).settings.at("label").value.empty());
  CHECK(line_of({"--label=a", "--label", "", "job"}).settings.at("label").value.empty());
  const auto inputs = line_of({"--input", "a,b", "--input=c"}).settings.at("input").value;
  CHECK(split(inputs, list_separator) == std::vector<std::string_view>{"a,b", "c"});
}

TEST_CASE("paths may stand between options") {
  const auto line = line_of({"a", "--label", "--", "-", "-v", "--", "-q"}, OtherWords::paths);
  CHECK(line.words == std::vector<std::string>{"a", "-", "-q"});
  CHECK(line.settings.at("label").value == "--");
  CHECK(line.settings.contains("verbose"));
}

TEST_CASE("the margin is added to the request, and the soft limit is a share of the sum") {
  const Plan plan =
      plan_of({"--soft=50%", "job"}, "margin = 10%", {.requested = 1000_MiB, .source = "RequestMemory"});
  CHECK(plan.requested == 1000_MiB);
  CHECK(plan.hard == 1100_MiB);
  CHECK(plan.soft == 550_MiB);
  CHECK(plan.swap == Bytes{});
  CHECK(plan.derivation == "RequestMemory 1000 MiB + 10% margin");
}

TEST_CASE("an option beats the config, which beats the scheduler") {
  const Plan job{.requested = 300_MiB, .source = "SLURM_MEM_PER_NODE"};
  CHECK(plan_of({"-m", "100M", "job"}, "memory = 200M", job).hard == 100_MiB);
  CHECK(plan_of({"job"}, "memory = 200M", job).hard == 200_MiB);
  CHECK(plan_of({"job"}, "", job).hard == 300_MiB);
  CHECK_FALSE(plan_of({"-m", "max", "job"}, "", job).hard);
}

TEST_CASE("a site's soft limit that does not suit the job is left out, and a typed one is refused") {
  CHECK_FALSE(plan_of({"-m", "100M", "job"}, "soft = 1G").soft);
  CHECK(mentions(refusal_of([] {
                   plan_of({"-m", "100M", "--soft", "1G", "job"});
                 }),
                 "more than the hard limit"));
}

TEST_CASE("a config file means the same however it was saved") {
  const char* text =
      GENERATE("memory = 1G\non-oom = process\n", "\xEF\xBB\xBFMemory=1G\r\n\r\nON_OOM = Process",
               "[cgleash]\r  memory: \"1G\"  # why\r  --on-oom = process ; why\r");
  const Plan plan = plan_of({"job"}, text);
  CHECK(plan.hard == 1024_MiB);
  CHECK(plan.on_oom == OnOom::process);
}

TEST_CASE("a fault in a config file is named with its line") {
  CHECK(mentions(refusal_of([] { plan_of({"job"}, "\n\nmemory = 12\n"); }), "site.conf, line 3"));
  CHECK(mentions(refusal_of([] { plan_of({"job"}, "Our settings\n"); }), "line 1"));
  CHECK(mentions(refusal_of([] { plan_of({"job"}, "memory = " + std::string(300, '1')); }), "longer than"));
}
