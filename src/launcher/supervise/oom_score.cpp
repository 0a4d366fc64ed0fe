#include "launcher/supervise/oom_score.hpp"

#include <fmt/format.h>

#include "cgleash/files.hpp"
#include "cgleash/text.hpp"

namespace cgleash {
namespace {

// When an enclosing limit runs out beside many small processes, the kernel would otherwise pick the launcher.
constexpr std::int64_t step = 100;  // A much larger one has an innocent job die for its neighbour's growth.
constexpr std::int64_t highest_score = 1000;
constexpr std::int64_t never_killed = -1000;

class Score {
 public:
  explicit Score(std::string_view process)
      : file_(open_at(AT_FDCWD, fmt::format("/proc/{}/oom_score_adj", process), O_RDWR)),
        value_(to_integer(read_record(file_.get()).value_or("")).value_or(never_killed)) {}

  [[nodiscard]] std::int64_t value() const { return value_; }
  void set(std::int64_t value) const {
    if (value_ > never_killed) write_all(file_.get(), std::to_string(std::min(value, highest_score)));
  }

 private:
  Fd file_;
  std::int64_t value_;
};

}  // namespace

void offer_to_oom_killer() {
  const Score own("self");
  own.set(own.value() + step);
}

void set_first_choice(const std::vector<int>& processes, bool first) {
  const std::int64_t wanted = first ? highest_score : Score("self").value() + step;
  for (const int pid : processes) {
    const Score score(std::to_string(pid));
    if (first || score.value() == highest_score) score.set(wanted);
  }
}

}  // namespace cgleash
