// What the wrapper tells the node, and what the node makes of a wrapper's death.
#include "examples.hpp"
#include "htcondor/node/callers.hpp"
#include "htcondor/node/deaths.hpp"
#include "htcondor/requirements.hpp"

namespace cgleash::htcondor {
namespace {

NodeMessage last_word(std::optional<Bytes> hard = mebibytes(500)) {
  return {.id = "7.0", .requested = mebibytes(512), .figures = {mebibytes(200), mebibytes(230), hard}};
}

OuterLimit shared_limit() { return {"/htcondor", mebibytes(760)}; }

Verdict verdict_after(const Traces& traces) { return explain_death(last_word(), traces).verdict; }

}  // namespace

TEST_CASE("a message arrives as it was sent") {
  NodeMessage sent = last_word();
  sent.report = "job_a_run1.json";
  sent.history = "label=a%20b/1.json";
  sent.hold = NodeHold{"cgleash: Killed.", Hold::for_memory};
  const NodeMessage got = decode_node_message(encode(sent));
  CHECK(encode(got) == encode(sent));
  CHECK((got.figures == sent.figures && got.report == sent.report && got.history == sent.history));
}

TEST_CASE("no text of a job's makes a message too large, or adds a line to it") {
  Dice dice;
  const std::size_t lines = split(encode({.hold = NodeHold{}}), "\r\n").size();
  for (int round = 0; round < 1000; ++round) {
    const std::string text = dice.text(3000);
    const std::string message = encode({text, text, text, text, unlimited, {}, true, NodeHold{text}});
    REQUIRE(message.size() <= largest_node_message);
    REQUIRE(split(message, "\r\n").size() == lines);
    REQUIRE(decode_node_message(message).hold);
    decode_node_message(text);
  }
}

TEST_CASE("a job can name no file outside the site's folders, and no subcode that would rerun it") {
  for (const char* name : {"../a.json", "a/../b.json", ".a.json", "a/b/c.json", "a.conf", "a/.."}) {
    const NodeMessage got = decode_node_message(fmt::format("Report = \"{0}\"\nHistory = \"{0}\"\n", name));
    CHECK((!got.report && !got.history));
  }
  CHECK(decode_node_message("Hold = \"x\"\nSubCode = -1000\n").hold.value_or(NodeHold{"", 1}).subcode == 0);
}

TEST_CASE("a slot is known by its starter's command line") {
  const auto slot_of = [](std::string words) {
    std::ranges::replace(words, ' ', '\0');
    return slot_of_starter(words).value_or("none");
  };
  CHECK(slot_of("condor_starter -f -local-name slot_type_1 -a slot1_2 schedd") == "slot1_2");
  CHECK(slot_of("condor_starter -f -a 12.0 -slot-name gpu3 schedd") == "gpu3");
  CHECK(slot_of("cron-job -a slot1") == "none");
  CHECK(slot_of("condor_starter -a") == "none");
  CHECK(slot_of("condor_starter -a ../slot1") == "none");
}

TEST_CASE("a death is put down to the limit that ran out, and the job is not told to ask for more") {
  const Report record = explain_death(last_word(), {.wrapper_killed = true, .full_above = shared_limit()});
  CHECK(record.verdict == Verdict::outer_limit);
  CHECK(has(record.summary, "the limit of 760 MiB on /htcondor"));
  CHECK(
      (!record.advice && record.memory.need == mebibytes(230) && record.memory.need_is == NeedIs::at_least));
  CHECK(verdict_after({.wrapper_killed = true}) == Verdict::host_memory);
  CHECK(verdict_after({.wrapper_killed = true, .limits_hidden = true}) == Verdict::outside_memory);
}

TEST_CASE("a kill at the slot's limit shows a need above that limit, whatever the request was") {
  const Traces traces{.wrapper_killed = true,
                      .full_slot = OuterLimit{"/slot", mebibytes(1024)},
                      .full_above = shared_limit()};
  const Report record = explain_death(last_word(std::nullopt), traces);
  CHECK(record.verdict == Verdict::memory_limit);
  CHECK((record.memory.need == mebibytes(1024) && record.memory.need_is == NeedIs::more_than));
  CHECK(record.advice.value_or(Advice{}).request > mebibytes(1024));
}

TEST_CASE("a neighbour's kill does not explain an eviction") {
  CHECK(verdict_after({.wrapper_killed = false, .full_above = shared_limit(), .any_kill = true}) ==
        Verdict::lost);
  CHECK(verdict_after({.any_kill = true, .any_full_below = true}) == Verdict::lost);
  CHECK(!explain_death(last_word(), {}).memory.oom_killed.has_value());
}

TEST_CASE("once the slot's cgroup is gone, the counts above it still tell") {
  CHECK(verdict_after({.full_above = shared_limit(), .any_kill = true}) == Verdict::outer_limit);
  CHECK(verdict_after({.any_kill = true}) == Verdict::host_memory);
  CHECK(verdict_after({.full_above = shared_limit()}) == Verdict::lost);
}

TEST_CASE("only a condition that must hold limits a job's starts") {
  CHECK(most_starts("(NumJobStarts == 0) && (TARGET.Arch == \"X86_64\")") == 1);
  CHECK(most_starts("((a || b) && (c =?= 1 && MY.numjobstarts =?= 0)) && (d)") == 1);
  CHECK(most_starts("NumJobStarts < 3 && NumJobStarts <= 5") == 3);
  for (const char* open :
       {"(NumJobStarts == 0 || Machine != Last) && (a)", "a ? NumJobStarts == 0 : true",
        "!(NumJobStarts == 0)", "a == \"&& NumJobStarts == 0 &&\"", "NumJobStarts >= 0",
        "a && NumJobStarts == 0 || b", "(a) == (NumJobStarts == 0)", "\"NumJobStarts", ""}) {
    CHECK(!most_starts(open));
  }
}

}  // namespace cgleash::htcondor
