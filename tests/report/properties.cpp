// What must hold of cgleash-report for any input, tried on seeded random ones.
#include <algorithm>
#include <random>

#include "catch.hpp"
#include "cgleash/text.hpp"
#include "report/plot/plot.hpp"
#include "report/read/input.hpp"
#include "report/read/reports.hpp"
#include "report/show/show.hpp"
#include "report/summary/summary_output.hpp"
#include "report/why/holds.hpp"
#include "report/why/pasted.hpp"
#include "report/why/why.hpp"

using namespace cgleash;
using namespace cgleash::report;

namespace {

class Dice {
 public:
  std::size_t below(std::size_t bound) { return engine_() % bound; }

 private:
  std::mt19937 engine_{2718};
};

std::string fixture(const std::string& name) { return read_input(FIXTURES "/" + name, mebibytes(1)); }

// Wraps at spaces, quotes and ends lines as some mail program might.
std::string mailed(std::string_view text, Dice& dice) {
  const std::size_t width = 30 + dice.below(70);
  const std::string quote = std::array{"", "> ", ">> ", "> > ", "    "}.at(dice.below(5));
  const std::string end = std::array{"\n", "\r\n", "\r"}.at(dice.below(3));
  std::string mail = "Hello," + end + end + "what does this \"hold\" mean?" + end + end;
  while (!text.empty()) {
    auto lines = wrap(take_line(text), width);
    if (lines.empty()) lines.emplace_back();
    for (const std::string& line : lines) mail.append(quote).append(line).append(end);
  }
  return mail + end + "-- " + end + "Thanks" + end;
}

std::string damaged(std::string text, Dice& dice) {
  constexpr std::array pieces{"\"",       "\\", "\n",       "\033[2J", "\\u001b", "\xff",
                              "\xe2\x80", "0",  "99999999", "-",       "e9",      "null",
                              "[",        "{",  ",",        "= ",      "*** ",    ";"};
  for (std::size_t edits = 1 + dice.below(3); edits > 0; --edits) {
    text.replace(dice.below(text.size() + 1), dice.below(2) * dice.below(12),
                 pieces.at(dice.below(pieces.size())));
  }
  return text.substr(0, dice.below(10) == 0 ? dice.below(text.size()) : text.size());
}

bool is_safe(std::string_view output) {
  return std::none_of(output.begin(), output.end(), [](char c) {
    return (c != '\n' && static_cast<unsigned char>(c) < ' ') || c == '\xff';
  });
}

Holds holds_in(std::string_view pasted) { return find_holds(unquote_mail(pasted)); }

std::string all_formats(const Summary& summary) {
  return summary_table(summary, true, {}) + summary_csv(summary, true) + summary_json(summary, true) +
         summary_page(summary) + summary_prometheus(summary);
}

// Damage must end in safe output or in a Failure, and both must occur for the test to mean anything.
template <typename Render>
void survives_damage(const std::string& original, Render render) {
  Dice dice;
  int rendered = 0;
  int refused = 0;
  for (int round = 0; round < 300; ++round) {
    const std::string input = damaged(original, dice);
    CAPTURE(input);
    try {
      const std::string output = render(input);
      REQUIRE(is_safe(output));
      ++rendered;
    } catch (const Failure&) {
      ++refused;
    }
  }
  CHECK(rendered > 0);
  CHECK(refused > 0);
}

}  // namespace

TEST_CASE("mail does not change what a paste says") {
  Dice dice;
  for (const std::string version : {"23.9", "25.14"}) {
    for (const char* form : {"queue.txt", "queue.json", "history.txt", "history-file.txt"}) {
      const std::string text = fixture("holds/" + version + "/" + form);
      const Holds clean = holds_in(text);
      REQUIRE(clean.memory.size() >= 2);
      for (int round = 0; round < 15; ++round) {
        const std::string mail = mailed(text, dice);
        CAPTURE(mail);
        const Holds read = holds_in(mail);
        REQUIRE((read.memory == clean.memory && read.other_reasons == clean.other_reasons));
      }
    }
  }
}

TEST_CASE("a hold message may be broken at any character") {
  const std::string message =
      "Error from slot1@n: Job has gone over cgroup memory limit of 16000 megabytes. Last measured usage: "
      "1085 "
      "megabytes.";
  const auto whole = holds_in(message).memory;
  REQUIRE(whole.at(0).message.usage == 1085);
  for (std::size_t at = 0; at < message.size(); ++at) {
    CHECK((holds_in(std::string(message).insert(at, "\r\n> ")).memory == whole));
  }
}

TEST_CASE("a percentile is called exact just when no killed job's true need could move it") {
  Dice dice;
  for (int round = 0; round < 2000; ++round) {
    std::vector<Need> needs(1 + dice.below(25));
    std::vector<std::int64_t> least;
    std::vector<std::int64_t> most;
    for (Need& need : needs) {
      need = {{static_cast<std::int64_t>(dice.below(10))},
              dice.below(4) == 0 ? NeedIs::more_than : NeedIs::exact};
      // In halves, so that "more than" has a value of its own.
      least.push_back(2 * need.bytes.count + (need.is == NeedIs::exact ? 0 : 1));
      most.push_back(need.is == NeedIs::exact ? least.back() : 1000);
    }
    std::sort(least.begin(), least.end());
    std::sort(most.begin(), most.end());
    const std::size_t percent = 1 + dice.below(100);
    std::size_t index = 0;
    while ((index + 1) * 100 < percent * needs.size()) ++index;

    const Need found = percentile(needs, percent).value_or(Need{{-1}});
    REQUIRE(found.bytes.count == least[index] / 2);
    REQUIRE((found.is == NeedIs::exact) == (least[index] == most[index]));
    REQUIRE((found.is == NeedIs::more_than) == (least[index] % 2 == 1));
  }
}

TEST_CASE("a damaged report is refused or shown safely") {
  survives_damage(fixture("format-1/memory-limit.json"), [](const std::string& input) {
    const Report report = parse_report(input);
    Tally tally(GroupBy::command);
    tally.add(run_of(report));
    const Summary summary = std::move(tally).finish();
    return show(report, {}, {}) + plot(report, {}) + all_formats(summary);
  });
}

TEST_CASE("a damaged timeline is refused or drawn safely") {
  const Report report = parse_report(fixture("format-1/memory-limit.json"));
  survives_damage(fixture("format-1/memory-limit.csv"), [&](const std::string& input) {
    const Timeline timeline = parse_timeline(input);
    return show(report, timeline, {}) + plot(report, timeline);
  });
}

TEST_CASE("a damaged paste is refused or explained safely") {
  for (const char* name : {"holds/pasted-from-mail.txt", "holds/25.14/queue.json"}) {
    survives_damage(fixture(name), [](const std::string& input) { return explain(input, {}); });
  }
}
