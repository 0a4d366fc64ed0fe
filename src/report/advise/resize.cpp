// Shell scripts that give the jobs that still wait their label's request. They pick the jobs as they run.
#include <fmt/format.h>

#include <algorithm>

#include "cgleash/text.hpp"
#include "htcondor/ad.hpp"
#include "report/advise/formats.hpp"

namespace cgleash::report {
namespace {

// condor_qedit fails if no job matches. Under retry.sub, the request follows from CgleashFirstMB.
constexpr std::string_view qedit_functions = R"sh(edit() {
  [ -z "$(condor_q -constraint "$1" -af ClusterId || echo failed)" ] || condor_qedit -constraint "$1" "$2" "$3"
}
# A job that has run before is only raised. One whose request is its user's own expression is left alone.
resize() {
  waits="(JobStatus == 1 || JobStatus == 5) && CgleashSized =!= false && ($label) =?= $1"
  waits="$waits && ((NumJobStarts ?: 0) == 0 || RequestMemory < $2)"
  edit "$waits && CgleashFirstMB != $2" CgleashFirstMB "$2"
  edit "$waits && isUndefined(CgleashFirstMB) && RequestMemory != $2 && $is_plain" RequestMemory "$2"
}
)sh";

// Names and comments are anybody's text, and may hold a line end. So each true line starts with a secret.
constexpr std::string_view scontrol_loop =
    R"sh(mark=$(od -An -N8 -tx8 /dev/urandom | tr -d ' ') tab=$(printf '\t')
[ "$(id -u)" = 0 ] && whose=--all || whose=--user=$(id -un)
waiting=$(SLURM_BITSTR_LEN=0 squeue -h -t PENDING "$whose" -o "$mark$tab%i$tab%j$tab%k") &&
printf '%s\n' "$waiting" | while IFS=$tab read -r first job label comment; do
  [ "$first" = "$mark" ] || continue
  case $comment in rule_?*) label=${{comment#rule_}} && label=${{label%%_wildcards_*}} ;; esac
  case $label in snakejob.*) label=${{label#*.}} && label=${{label%%.*}} ;; nf-*) label=${{label%%_\(*}} ;; esac
  case $label in
{}    *) continue ;;
  esac
  case $job in *%*) job=${{job%\%*}}] ;; esac
  scontrol update "JobId=$job" "$size" && echo "$job: $size"
done
)sh";

// A task of the Nextflow process RNA:ALIGN is named nf-RNA_ALIGN.
std::string slurm_names(const std::string& label) {
  std::string task = "nf-" + label;
  std::ranges::replace(task, ':', '_');
  const bool may_be_process = label.find_first_of("- ") == std::string::npos;
  // The parenthesis keeps a label such as "esac" from being read as a word of the shell.
  return "(" + shell_word(label) + (may_be_process ? " | " + shell_word(task) : "") + ")";
}

}  // namespace

std::string qedit_script(const Sizings& sizings) {
  std::string text = fmt::format(
      "label='{}'\nis_plain='regexp(\"^[0-9.E+]+$|CgleashLabel|CgleashKind\", unparse(RequestMemory))'\n{}",
      label_expression, qedit_functions);
  for (const Sizing& sizing : sizings.labels) {
    text += fmt::format("resize {} {}\n", shell_word(string_literal(sizing.label)),
                        whole_mebibytes(sizing.requests.front()));
  }
  return text;
}

std::string scontrol_script(const Sizings& sizings) {
  std::string cases;
  for (const auto& [label, requests, manner] : sizings.labels) {
    const bool by_cpu = manner.option == "--mem-per-cpu";
    const int units = by_cpu ? manner.units : 1;
    // scontrol takes MiB, and refuses a unit.
    cases += fmt::format("    {} size=MinMemory{}={} ;;\n", slurm_names(label), by_cpu ? "CPU" : "Node",
                         (whole_mebibytes(requests.front()) + units - 1) / units);
  }
  return fmt::format(scontrol_loop, cases);
}

}  // namespace cgleash::report
