// What must hold of the parsers and renderers for any input, tried on seeded random ones.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>

#include "cgleash/launch.hpp"
#include "cgleash/report.hpp"
#include "cgleash/settings.hpp"
#include "checks.hpp"
#include "launcher/cgroup/ancestry.hpp"
#include "launcher/poll/proc.hpp"

using namespace cgleash;

namespace {

constexpr int rounds = 500;

std::string jumble(std::mt19937& dice, const std::vector<std::string>& pieces) {
  std::string text;
  for (auto left = dice() % 12; left > 0; --left) text += pieces[dice() % pieces.size()];
  return text;
}

std::string hostile_text(std::mt19937& dice) {
  return jumble(
      dice, {"a", " ", "\"", "\\", "\n", "\r", "\x1b[2J", "\xff", "\xc3", "\xc3\xa9", "\xc2\x9b", "{}", "'"});
}

// With the strings emptied, by the rule that \" is the only escape.
std::string classad_skeleton(std::string_view ad) {
  std::string skeleton;
  bool quoted = false;
  for (std::size_t i = 0; i < ad.size(); ++i) {
    if (quoted && ad.substr(i).starts_with("\\\"")) {
      ++i;
    } else if (ad[i] == '"') {
      quoted = !quoted;
    } else if (!quoted || ad[i] == '\n') {
      skeleton += ad[i];
    }
  }
  return skeleton;
}

}  // namespace

TEST_CASE("any size reads back exactly") {
  std::mt19937 dice(1);
  for (int round = 0; round < rounds; ++round) {
    const auto quarters = static_cast<std::int64_t>(dice() % 100'000);
    const auto power = dice() % 4;
    const auto text = fmt::format(
        "{}.{:02}{}{}{}", quarters / 4, quarters % 4 * 25, dice() % 2 == 0 ? "" : " ",
        "KMGTkmgt" [power + dice() % 2 * 4], std::array { "", "B", "b", "i", "iB" }.at(dice() % 5));
    CAPTURE(text);
    CHECK(parse_size(text) == Bytes{quarters * 256 << (10 * power)});
  }
}

TEST_CASE("any text is a size within bounds, or is refused in one safe line") {
  std::mt19937 dice(2);
  for (int round = 0; round < rounds * 10; ++round) {
    const auto text =
        jumble(dice, {"9", "0", "99999", ".", ",", "-", "e", "G", "P", "iB", " ", "\n", "\x1b"});
    Bytes size;
    const auto message = refusal_of([&] { size = parse_size(text); });
    CAPTURE(text);
    CHECK((size >= Bytes{} && size <= unlimited && message == printable(message)));
  }
}

TEST_CASE("quoted text keeps its letters, and has escapes for control characters and invalid UTF-8") {
  CHECK(in_quotes("") == R"("")");
  CHECK(in_quotes("é😀\"\n\x1b") == R"("é😀\"\n\x1b")");
  CHECK(in_quotes("\xff-é\xe2\x80") == R"("\xff-é\xe2\x80")");
  // Too long a form, half of a UTF-16 pair, and a number past the last character.
  CHECK(in_quotes("\xc0\xaf\xed\xa0\x80\xf4\x90\x80\x80") == R"("\xc0\xaf\xed\xa0\x80\xf4\x90\x80\x80")");
}

TEST_CASE("line ends, a byte-order mark and blank lines do not change a config") {
  std::mt19937 dice(3);
  for (int round = 0; round < rounds; ++round) {
    std::string text = dice() % 2 == 0 ? "" : "\xEF\xBB\xBF";
    for (const char* line : {"memory = 1G", "soft=90%"}) {
      text += jumble(dice, {"\n", "\r\n", " ", "\t", "# memory = 2G\n"}) + line + jumble(dice, {" ", "\t"}) +
              "\r\n";
    }
    Settings settings;
    parse_config(text, "f", [&](auto line, auto& place) { store_line(line, place, settings); });
    CAPTURE(text);
    CHECK((settings.size() == 2 && settings["memory"].value == "1G" && settings["soft"].value == "90%"));
  }
}

TEST_CASE("damaged kernel files never give a negative figure") {
  std::mt19937 dice(4);
  for (int round = 0; round < rounds * 10; ++round) {
    const auto text = jumble(dice, {"\nanon ", "\nkernel ", "\nslab_reclaimable ", "\ntotal_rss ",
                                    "\nRssAnon:\t", "-", "\npgfault ", "9223372036854775807", "7", " kB"});
    CAPTURE(text);
    CHECK(std::min({parse_sample_v2(text).need, parse_sample_v2(text).faulted, parse_sample_v1(text).need,
                    parse_status(text).anonymous}) >= Bytes{});
  }
}

TEST_CASE("users' text stays text in every format") {
  std::mt19937 dice(5);
  const Report plain = report_for(Cause::own_limit, "plain");
  const auto lines = [](const std::string& text) { return std::count(text.begin(), text.end(), '\n'); };
  for (int round = 0; round < rounds; ++round) {
    const std::string given = "x" + hostile_text(dice);
    const Report report = report_for(Cause::own_limit, given);
    CAPTURE(in_quotes(given));
    const auto json = nlohmann::json::parse(render(report, Format::json));
    const bool valid_utf8 = given.find_first_of("\xff\xc3") == std::string::npos;
    CHECK((!valid_utf8 || json["job"]["command"][1] == given));
    CHECK(classad_skeleton(render(report, Format::classad)) ==
          classad_skeleton(render(plain, Format::classad)));
    const std::string text = render(report, Format::text);
    CHECK(lines(text) == lines(render(plain, Format::text)));
    CHECK(text.find_first_of("\x1b\r\xff\x9b") == std::string::npos);
  }
}
