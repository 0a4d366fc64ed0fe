// Why memory ended the jobs in what someone pasted, for a terminal.
#pragma once

#include <fmt/format.h>

#include <map>
#include <string>

#include "report/read/need.hpp"
#include "report/text/layout.hpp"
#include "report/why/passage.hpp"

namespace cgleash::report {

// The items of one section.
struct Notes : std::vector<std::string> {
  using vector::vector;

  template <typename... Args>
  void add(fmt::format_string<Args...> text, Args&&... args) {
    push_back(fmt::format(text, std::forward<Args>(args)...));
  }
};

struct Explanation {
  std::string job;  // May be empty.
  std::string headline;
  std::string quote;
  Notes says;
  Notes causes;  // The best fit first.
  Notes unknown;
  Notes checks;
  std::string noun = "kill";
  std::string kind;  // Sets it apart from others that have the same checks.
};

constexpr const char* unknown_need = "How much memory the job would have needed to finish.";
constexpr const char* keep_the_request =
    "Keep the request: asking for more will not help. Show this to the site.";
constexpr const char* how_to_measure =
    "Measure the need: run the job once with ample memory under \"cgleash -v COMMAND\", which takes no "
    "privileges.";
constexpr const char* how_to_find_the_limit =
    "Ask the site for the kernel log of that moment (\"journalctl -k\"), and give it to "
    "\"cgleash-report why\". It names the limit that was hit.";
constexpr const char* virtual_is_not_real =
    "Virtual memory is address space, which Java, Go, threads and mapped files take far more of than they "
    "use.";

// A scheduler's limit, and its figure for a job that passed it.
struct Overrun {
  std::optional<Bytes> limit;
  std::optional<Bytes> sample;
  bool is_virtual = false;

  // What to ask for, in MiB with this suffix. It is "SIZE" if the limit is unknown.
  [[nodiscard]] std::string request(std::string_view suffix) const;
};

// `how` tells which limit ended the job, and `cure` how to raise it.
Explanation explain_overrun(std::string_view scheduler, const std::string& job, const Overrun& overrun,
                            const std::string& how, const std::string& cure);

// Slurm and PBS also speak up when a job's cgroup was merely full.
Explanation explain_touched_limit(std::string_view scheduler, std::string_view option);

// Kills of one kind that get the same advice share the explanation of the first.
class Explanations {
 public:
  void add(Explanation explanation);

  [[nodiscard]] bool empty() const { return kinds_.empty(); }
  [[nodiscard]] std::string render(Palette palette) const;

 private:
  struct Kind {
    Explanation explanation;
    std::size_t others = 0;
    std::vector<std::string> other_jobs;  // The first few.
  };

  std::map<std::string, std::size_t> places_;
  std::vector<Kind> kinds_;  // The first few.
};

// "The job", or "Job 7".
std::string job_in_words(std::string_view id);

constexpr Bytes paste_size_limit = mebibytes(64);

// Throws a Failure if the text cannot be read, or tells of nothing that is about memory.
std::string explain(std::string_view pasted, Palette palette);

// Each of the rest adds the kills that it finds. This one reads cgleash's reports in JSON, and throws a
// Failure if one is damaged.
void find_own_reports(std::string_view lines, Explanations& found);

// Its reports as a ClassAd or as text, and the line that it prints.
void find_own_words(const Passage& text, Explanations& found);

// A job's output, slurmd's log, or that of seff. The rows of sacct are read from `lines`.
void find_slurm_kills(const Passage& text, std::string_view lines, Explanations& found);

// A job's report, or "bjobs -l".
void find_lsf_kills(const Passage& text, Explanations& found);

// A job's standard error, its mail or "qstat -f", from OpenPBS, PBS Professional, TORQUE or Moab.
void find_pbs_kills(const Passage& text, Explanations& found);

// "qacct -j", the mail about an aborted job, or the messages of a node's sge_execd.
void find_grid_engine_kills(const Passage& text, Explanations& found);

// From dmesg or the journal, which also has the kills of systemd-oomd.
void find_kernel_kills(const Passage& text, Explanations& found);

}  // namespace cgleash::report
