#include "cgleash/enclosure/enclosure.hpp"

namespace cgleash {

std::unique_ptr<Enclosure> enclose(const Plan& plan, Footprint& footprint, std::optional<Obstacle> refused) {
  if (!plan.allows_cgroup()) return make_polled_enclosure(plan);
  try {
    if (!refused) return make_cgroup_enclosure(plan, footprint);
  } catch (const Obstacle& obstacle) {
    refused = obstacle;
  }
  footprint = {.owner = footprint.owner};
  if (plan.requires_cgroup()) throw Obstacle(*refused);
  auto enclosure = make_polled_enclosure(plan);
  const bool limited = plan.hard || plan.soft;
  enclosure->warn({fmt::format("{} by polling: {}. Run \"cgleash --check\" for the fix.",
                               limited ? "Enforcing" : "Measuring", refused->cause),
                   limited});
  return enclosure;
}

Limits requested_limits(const Plan& plan) {
  Limits limits;
  limits.requested = plan.requested;
  if (plan.requested) limits.source = plan.source;
  return limits;
}

bool is_allocation(const Plan& plan, const Enclosing& enclosing) {
  if (!plan.allocation || enclosing.level >= plan.allocation->levels || !enclosing.limit.bytes) return false;
  // A site may have its scheduler grant a little more than was allocated; never less.
  const Bytes extra = *enclosing.limit.bytes - plan.allocation->bytes;
  return extra > Bytes{} - page_size() && extra <= std::max(plan.allocation->bytes / 10, mebibytes(1));
}

}  // namespace cgleash
