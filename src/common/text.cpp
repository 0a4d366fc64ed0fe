#include "cgleash/text.hpp"

#include <fmt/ranges.h>

#include <array>
#include <charconv>
#include <csignal>

namespace cgleash {
namespace {

// How many bytes the first character has, or 0 if the text does not start with valid UTF-8.
std::size_t character_size(std::string_view text) {
  if (text.empty()) return 0;
  const auto first = static_cast<unsigned char>(text.front());
  const auto size = static_cast<std::size_t>(std::countl_one(first));
  if (size == 0) return 1;
  if (size == 1 || size > 4 || size > text.size()) return 0;
  unsigned number = first & (0x7FU >> size);
  for (const char byte : text.substr(1, size - 1)) {
    if (!continues_character(byte)) return 0;
    number = number << 6U | (static_cast<unsigned char>(byte) & 0x3FU);
  }
  constexpr std::array<unsigned, 5> least_of_size{0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = number >= 0xD800 && number <= 0xDFFF;
  return number >= least_of_size.at(size) && number <= 0x10FFFF && !is_surrogate ? size : 0;
}

// One decimal, dropped when it is 0.
std::string in_units(Bytes size, Bytes unit, std::string_view name) {
  const auto tenths = (size.count + unit.count / 20) / (unit.count / 10);
  return fmt::format("{} {}", static_cast<double>(tenths) / 10, name);
}

template <typename Number>
std::optional<Number> from_whole_text(std::string_view text, auto... base) {
  Number value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

}  // namespace

// Enterprise Linux 9 has fmt 8.1. That lacks "{:?}", but escapes the items of a list in the same way. It
// reads past the end of invalid UTF-8, so it is given none.
std::string in_quotes(std::string_view text) {
  std::string escaped;
  for (std::size_t start = 0, end = 0; start < text.size(); start = ++end) {
    while (const std::size_t size = character_size(text.substr(end))) end += size;
    const std::string list = fmt::format("{}", std::array{text.substr(start, end - start)});
    escaped.append(list, 2, list.size() - 4);  // Without [" and "].
    if (end < text.size()) escaped += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[end]));
  }
  return '"' + escaped + '"';
}

std::string printable(std::string_view text) {
  const std::string escaped = in_quotes(text);
  std::string line;
  for (std::size_t i = 1; i + 1 < escaped.size(); ++i) {
    if (escaped[i] == '\\' && (escaped[i + 1] == '"' || escaped[i + 1] == '\\')) ++i;
    line += escaped[i];
  }
  return line;
}

std::string shell_word(std::string_view text) {
  if (!text.empty() && text.find_first_of(" \t\n'\"\\$`&|;<>()*?[]{}#~!") == std::string_view::npos) {
    return std::string(text);
  }
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

std::string signal_name(int signal) {
  constexpr auto names = std::to_array<std::pair<const char*, int>>(
      {{"HUP", SIGHUP},   {"INT", SIGINT},     {"QUIT", SIGQUIT}, {"ILL", SIGILL},   {"TRAP", SIGTRAP},
       {"ABRT", SIGABRT}, {"BUS", SIGBUS},     {"FPE", SIGFPE},   {"KILL", SIGKILL}, {"USR1", SIGUSR1},
       {"SEGV", SIGSEGV}, {"USR2", SIGUSR2},   {"PIPE", SIGPIPE}, {"ALRM", SIGALRM}, {"TERM", SIGTERM},
       {"CHLD", SIGCHLD}, {"CONT", SIGCONT},   {"STOP", SIGSTOP}, {"TSTP", SIGTSTP}, {"TTIN", SIGTTIN},
       {"TTOU", SIGTTOU}, {"URG", SIGURG},     {"XCPU", SIGXCPU}, {"XFSZ", SIGXFSZ}, {"VTALRM", SIGVTALRM},
       {"PROF", SIGPROF}, {"WINCH", SIGWINCH}, {"IO", SIGIO},     {"PWR", SIGPWR},   {"SYS", SIGSYS}});
  for (const auto& [name, number] : names) {
    if (number == signal) return fmt::format("SIG{}", name);
  }
  if (signal == SIGRTMIN) return "SIGRTMIN";
  return signal > SIGRTMIN ? fmt::format("SIGRTMIN+{}", signal - SIGRTMIN) : fmt::format("signal {}", signal);
}

std::string_view plain_text(std::string_view bytes) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  if (bytes.find('\0') == bytes.npos) return bytes.substr(bytes.starts_with(mark) ? mark.size() : 0);
  throw Failure("it holds NUL bytes, so it is UTF-16, compressed or not text. Save it as plain UTF-8.");
}

std::string_view take_line(std::string_view& text) {
  const auto end = std::find_if(text.begin(), text.end(), [](char c) { return c == '\n' || c == '\r'; });
  const std::string_view line(text.begin(), end);
  text.remove_prefix(line.size());
  if (text.starts_with('\r')) text.remove_prefix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  return line;
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = small_letter(c);
  return lower;
}

std::string_view trim(std::string_view text) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  // A string's own find_first_of() makes a call for each character, and mountinfo can run to megabytes.
  for (std::size_t end = 0; !text.empty(); text.remove_prefix(std::min(end + 1, text.size()))) {
    end = separators.size() == 1 ? std::min(text.find(separators.front()), text.size())
                                 : std::size_t(std::ranges::find_first_of(text, separators) - text.begin());
    if (end > 0) pieces.push_back(text.substr(0, end));
  }
  return pieces;
}

bool has_word(std::string_view text, std::string_view word, std::string_view separators) {
  return text.find(word) != text.npos && std::ranges::count(split(text, separators), word) > 0;
}

std::optional<std::int64_t> to_integer(std::string_view text, int base) {
  return from_whole_text<std::int64_t>(trim(text), base);
}

std::optional<double> to_number(std::string_view text) { return from_whole_text<double>(text); }

std::optional<std::string_view> keyed_text(std::string_view lines, std::string_view key) {
  for (std::string_view rest = lines; !rest.empty() && !key.empty();) {
    const auto* at = static_cast<const char*>(memmem(rest.data(), rest.size(), key.data(), key.size()));
    if (at == nullptr) break;
    rest = {at + key.size(), lines.end()};
    if (at != lines.data() && at[-1] != '\n') continue;
    if (rest.starts_with(' ') || rest.starts_with(':')) return trim(rest.substr(1, rest.find('\n') - 1));
  }
  return std::nullopt;
}

std::int64_t counter(std::string_view lines, std::string_view key) {
  const auto text = keyed_text(lines, key).value_or("");
  return std::clamp<std::int64_t>(to_integer(text.substr(0, text.find(' '))).value_or(0), 0, unlimited.count);
}

Bytes counted_size(std::string_view lines, std::string_view key, Bytes unit) {
  return unit * std::min(counter(lines, key), unlimited.count / unit.count);
}

std::string human(Bytes size) {
  constexpr Bytes mib = mebibytes(1);
  constexpr Bytes gib = mebibytes(1024);
  if (size < kibibytes(1)) return fmt::format("{} B", size.count);
  if (size < mib) return fmt::format("{} KiB", size.count / 1024);
  if (size < mib * 10) return in_units(size, mib, "MiB");
  // Schedulers count in MiB, so a figure stays in MiB while people can still recognise it.
  if (size >= gib * 100 || size.count % gib.count == 0) return in_units(size, gib, "GiB");
  return fmt::format("{} MiB", (size + mib / 2).count / mib.count);
}

std::string duration(Seconds time) {
  if (time < Seconds(59.95)) {
    return fmt::format("{:.3g} s", static_cast<double>(std::llround(time.count() * 1000)) / 1000);
  }
  const auto seconds = std::llround(time.count());
  const auto two_units = [](long long large, const char* unit, long long small, const char* subunit) {
    return fmt::format("{} {}", large, unit) + (small == 0 ? "" : fmt::format(" {} {}", small, subunit));
  };
  if (seconds < 3600) return two_units(seconds / 60, "min", seconds % 60, "s");
  if (seconds < 86400) return two_units(seconds / 3600, "h", seconds / 60 % 60, "min");
  return two_units(seconds / 86400, "d", seconds / 3600 % 24, "h");
}

// gmtime() would load the time zone's file.
std::string utc_text(Seconds since_1970) {
  using namespace std::chrono;
  const auto moment = sys_seconds(floor<seconds>(since_1970));
  const year_month_day date{floor<days>(moment)};
  const hh_mm_ss time{moment - floor<days>(moment)};
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     time.hours().count(), time.minutes().count(), time.seconds().count());
}

}  // namespace cgleash
