#include "report/why/why.hpp"

#include "cgleash/text.hpp"
#include "report/why/holds.hpp"
#include "report/why/pasted.hpp"

namespace cgleash::report {

std::string explain(std::string_view pasted, Palette palette) {
  const std::string lines = unquote_mail(pasted);
  const Paste paste(lines);
  Explanations found;
  find_own_words(paste.whole(), found);
  find_slurm_kills(paste.whole(), lines, found);
  find_lsf_kills(paste.whole(), found);
  find_pbs_kills(paste.whole(), found);
  find_grid_engine_kills(paste.whole(), found);
  find_kernel_kills(paste.whole(), found);
  Holds holds;
  try {
    holds = find_holds(lines, !found.empty());
    for (const MemoryHold& hold : holds.memory) found.add(explain_hold(hold));
    find_own_reports(lines, found);
  } catch (const Failure& failure) {
    // A job's output may have a line that looks like JSON, and the scheduler's message after it.
    if (found.empty()) throw Failure("cannot read the text: {}", failure.what());
  }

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
