// What "why" says about one kind of kill, whichever scheduler it came from.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "report/text/layout.hpp"

namespace cgleash::report {

struct Diagnosis {
  std::vector<std::string> says;
  std::vector<std::string> causes;  // The best fit first.
  std::vector<std::string> unknown;
  std::vector<std::string> checks;
};

constexpr std::string_view unknown_need = "How much memory the job would have needed to finish.";

constexpr std::string_view how_to_measure =
    "Measure the need: run the job once with ample memory under \"cgleash -v COMMAND\", which takes no "
    "privileges.";

constexpr std::string_view how_to_find_the_limit =
    "Ask the site for the kernel log of that moment (\"journalctl -k\"), and give it to "
    "\"cgleash-report why\". It names the limit that was hit.";

constexpr std::string_view virtual_is_not_real =
    "Virtual memory is address space, which Java, Go, threads and mapped files take far more of than they "
    "use.";

struct Explanation {
  std::string headline;
  std::string quote;
  Diagnosis diagnosis;
};

// Kills that are alike share the explanation of the first.
class Explanations {
 public:
  // `noun` is "hold" or "kill". `job` may be empty.
  void add(const std::string& likeness, std::string_view noun, std::string_view job, Explanation explanation);

  [[nodiscard]] bool empty() const { return kinds_.empty(); }
  [[nodiscard]] std::string render(Palette palette) const;

 private:
  struct Kind {
    Explanation explanation;
    std::string noun;
    std::size_t others = 0;
    std::vector<std::string> other_jobs;  // The first few.
  };

  std::map<std::string, std::size_t> places_;
  std::vector<Kind> kinds_;  // The first few.
};

// "The job", or "Job 7".
std::string job_in_words(std::string_view id);

}  // namespace cgleash::report
