#include "htcondor/job_settings.hpp"

#include "cgleash/settings.hpp"

namespace cgleash::htcondor {
namespace {

// `parse` gets a string's text, or else the expression.
template <typename Parse>
auto read_setting(const Ad& job, std::string_view name, std::vector<std::string>& warnings, Parse parse)
    -> std::optional<decltype(parse(std::string_view{}))> {
  const auto expression = job.expression(name);
  if (!expression) return std::nullopt;
  try {
    return parse(job.string(name).value_or(*expression));
  } catch (const Failure& failure) {
    warnings.push_back(fmt::format("{} is ignored: {}", name, failure.what()));
    return std::nullopt;
  }
}

// A plain number is MiB, as everywhere in a job ad.
Amount read_amount(const Ad& job, std::string_view name, std::string_view text) {
  const auto megabytes = job.megabytes(name);
  return megabytes ? Amount{.size = *megabytes} : parse_amount(text);
}

Bytes at_least_a_page(Bytes size) {
  if (size < page_size()) throw Failure("no job fits in {}.", human(size));
  return size;
}

void apply_soft_limit(const Ad& job, Plan& plan, std::vector<std::string>& warnings) {
  const auto soft = read_setting(job, "CgleashSoft", warnings, [&](std::string_view text) {
    const Amount amount = read_amount(job, "CgleashSoft", text);
    if (amount.percent && !plan.hard) throw Failure("there is no hard limit to take a share of.");
    const Bytes most = plan.soft.value_or(plan.hard.value_or(unlimited - page_size()));
    if (at_least_a_page(amount.of(plan.hard.value_or(Bytes{}))) <= most) return amount;
    throw Failure("it cannot be above the {} limit of {}.", plan.soft ? "site's soft" : "hard", human(most));
  });
  if (!soft) return;
  plan.soft = soft->of(plan.hard.value_or(Bytes{}));
  plan.soft_is_share = soft->percent.has_value();
}

void apply_loan(const Ad& job, Plan& plan, std::vector<std::string>& warnings) {
  const auto borrow = read_setting(job, "CgleashBorrow", warnings, [&](std::string_view text) {
    const Amount amount = read_amount(job, "CgleashBorrow", text);
    const Bytes hard = plan.hard.value_or(Bytes{});
    if (amount.of(hard) <= plan.borrow.of(hard)) return amount;
    throw Failure("it cannot be above the site's loan of {}.", human(plan.borrow.of(hard)));
  });
  plan.borrow = borrow.value_or(plan.borrow);
}

}  // namespace

std::optional<Bytes> own_limit(const Ad& job, std::vector<std::string>& warnings) {
  if (const auto size = job.megabytes("CgleashMemory")) return size;
  return read_setting(job, "CgleashMemory", warnings,
                      [](std::string_view text) { return at_least_a_page(parse_size(text)); });
}

void apply_job_settings(const Ad& job, Plan& plan, std::vector<std::string>& warnings) {
  const auto on_oom = read_setting(job, "CgleashOnOom", warnings, [](std::string_view text) {
    return static_cast<OnOom>(parse_choice(text, {"job", "process"}));
  });
  plan.on_oom = on_oom.value_or(plan.on_oom);
  for (const std::string_view name : {"JobBatchName", "DAGNodeName", "CgleashLabel"}) {
    if (auto label = read_setting(job, name, warnings, parse_label).value_or(std::nullopt)) {
      plan.job.label = name == "DAGNodeName" ? kind_of_node(*label) : *label;
    }
  }
  apply_soft_limit(job, plan, warnings);
  apply_loan(job, plan, warnings);

  const auto signal = read_setting(job, "CgleashWarnSignal", warnings, parse_signal);
  if (!signal) return;
  plan.warn_signal = signal;
  if (plan.soft || !plan.hard) return;
  // The job asked to be warned, and nobody has said when.
  constexpr double share_at_warning = 0.9;
  plan.soft = share_of(*plan.hard, share_at_warning);
  plan.soft_is_share = true;
  plan.on_soft = OnSoft::lift;
}

}  // namespace cgleash::htcondor
