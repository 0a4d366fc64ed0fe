// The running job's figures, in a file that is only in memory. /proc shows it to our user and to root.
#pragma once

#include <sys/mman.h>

#include "cgleash/files.hpp"
#include "launcher/judge/evidence.hpp"

namespace cgleash {

class LiveFile {
 public:
  // A brief job costs nothing here, and a steady one no system call.
  LiveFigures show(const JobFacts& job, const std::string& user, const Evidence& evidence, Seconds age) {
    constexpr Seconds least_age{0.25};
    const LimitFacts& limits = evidence.limits;
    const Bytes need = evidence.memory.last_sample.need;
    LiveFigures figures{
        .user = user,
        .id = job.id,
        .label = job.label,
        .slot = slot_ != nullptr ? std::optional(slot_) : std::nullopt,
        .step = evidence.programs.step.name,
        .need = need,
        .highest_need = evidence.memory.need.value_or(Bytes{}),
        .hard = limits.hard,
        .borrowed =
            limits.borrow && limits.hard ? std::optional(not_negative(need - *limits.hard)) : std::nullopt,
        .stalled = by_kernel(limits.enforcement) ? std::optional(evidence.fate.is_stalled) : std::nullopt};
    if (age < least_age || figures == shown_) return figures;
    if (!file_) file_ = Fd(memfd_create(live_figures_file, MFD_CLOEXEC));
    const std::string text = render(figures, Format::json);
    if (pwrite(file_.get(), text.c_str(), text.size() + 1, 0) > 0) shown_ = figures;
    return figures;
  }

 private:
  const char* slot_ = getenv("_CONDOR_SLOT");
  Fd file_;
  LiveFigures shown_;
};

}  // namespace cgleash
