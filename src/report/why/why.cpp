#include "report/why/why.hpp"

#include "cgleash/text.hpp"
#include "report/why/diagnosis.hpp"
#include "report/why/mail.hpp"
#include "report/why/other_kills.hpp"

namespace cgleash::report {

std::string explain(std::string_view pasted, Palette palette) {
  Explanations found;
  std::string lines;
  Holds holds;
  std::string fault;
  try {
    lines = unquote_mail(pasted);
    holds = find_holds(lines);
    find_own_reports(lines, found);
  } catch (const Failure& failure) {
    // A job's output may have a line that looks like JSON, and the scheduler's message after it.
    fault = failure.what();
  }
  for (const MemoryHold& hold : holds.memory) found.add(explain_hold(hold));

  const Paste paste(lines);
  find_own_words(paste.whole(), found);
  find_slurm_kills(paste.whole(), lines, found);
  find_lsf_kills(paste.whole(), found);
  find_pbs_kills(paste.whole(), found);
  find_grid_engine_kills(paste.whole(), found);
  find_kernel_kills(paste.whole(), found);

  if (found.empty() && !fault.empty()) throw Failure("cannot read the text: {}", fault);
  const auto& others = holds.other_reasons;
  if (found.empty() && !others.empty()) {
    throw Failure("this hold is not about memory: {}", clip(others.front(), 400));
  }
  if (found.empty()) {
    throw Failure(
        "found no memory hold or kill in the text. Give the output of \"condor_q -l JOB\" or "
        "\"condor_history -l JOB\", the whole message of HTCondor, Slurm, LSF, PBS or Grid Engine, "
        "or the kernel's log.");
  }
  if (others.empty()) return found.render(palette);
  return found.render(palette) + "\n" +
         paragraph(fmt::format("Not about memory: {}, such as: {}", count_of(others.size(), "other hold"),
                               clip(others.front(), 300)));
}

}  // namespace cgleash::report
