// A cgroup made for one run, on either version.
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "cgleash/enclosure/enclosure.hpp"
#include "cgleash/enclosure/parent.hpp"
#include "cgleash/enclosure/placement.hpp"
#include "cgleash/sys/machine.hpp"

namespace cgleash {
namespace {

std::optional<Bytes> if_limited(std::optional<Bytes> size) { return size < unlimited ? size : std::nullopt; }

// memory.oom_control has counters below its setting.
std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

class CgroupEnclosure final : public Enclosure {
 public:
  CgroupEnclosure(const Plan& plan, Footprint& footprint, const Hierarchy& hierarchy,
                  const std::string& parent)
      : plan_(plan), footprint_(footprint), hierarchy_(hierarchy), parent_(hierarchy, parent) {
    limits_ = requested_limits(plan);
    limits_.enforcement = hierarchy.version;
    ancestry_ = Ancestry(hierarchy, parent);
  }

  ~CgroupEnclosure() override { remove(); }

  void create() {
    make_cgroup();
    wanted_ = {fit_hard_limit(), plan_.soft, plan_.swap, plan_.protect};
    apply();
    footprint_.bounds = job_->read_back(wanted_);
    if (wanted_.hard && !if_limited(footprint_.bounds.hard)) {
      throw refusal(hierarchy_, parent_of(job_->name()), "the limit did not read back", EIO);
    }
    watch();
    warn_of_gaps();
  }

  void adopt(const std::string& name) {
    job_ = open_cgroup(hierarchy_, name);
    // It was not yet made, or is already removed. With an empty one the run ends in the usual way.
    if (!job_) make_cgroup();
    watch();
  }

  std::optional<OuterLimit> binding_outer_limit() override {
    return footprint_.stands_in ? std::optional(ancestry_.limit_at(footprint_.stands_in_for)) : std::nullopt;
  }

  Cgroup* cgroup() override { return job_.get(); }

  void job_started() override {
    // This opens the files now: by the job's end, an enclosing limit may have no room for that.
    job_->sample();
    parent_.sweep();
  }

  std::vector<pollfd> alarms() override { return job_->alarms(wanted_.soft); }
  std::optional<Sample> sample() override { return job_->sample(); }
  std::vector<int> processes() override { return job_->processes(); }

  std::optional<OomReading> count_ooms() override {
    // The kernel counts running out before it counts the kill, so the kills are read first.
    const auto before = job_->local_counts();
    auto subtree = before ? job_->subtree_counts(*before) : std::nullopt;
    const auto local =
        subtree && (subtree->kills > 0 || subtree->ooms_below > 0) ? job_->local_counts() : before;
    if (!before || !subtree || !local) return std::nullopt;
    OomReading reading{.kills = subtree->kills, .own = local->ooms, .inner = subtree->ooms_below};
    if (!job_->hears_ancestors()) reading.inner -= local->ooms - before->ooms;
    if (const auto launcher = launcher_ ? launcher_->local_counts() : std::nullopt) {
      reading.launcher_kills = launcher->kills;
    }
    ancestry_.count(reading);
    return reading;
  }

  std::vector<Change> restore_limits() override {
    follow_outer_limit();
    std::vector<Change> changes;
    for (const auto& [knob, expected] : written_) {
      const std::string found = first_line(job_->read(knob.file).value_or("nothing"));
      if (found == expected) continue;
      const auto number = to_integer(found);
      const bool is_hard_limit = &knob == &written_.front().knob && wanted_.hard;
      const bool lowered = is_hard_limit && number && number < to_integer(expected);
      const bool restored = job_->write(knob.file, knob.value);
      const bool outgrown = is_hard_limit && !restored && errno == EBUSY && !footprint_.stands_in;
      changes.push_back({fmt::format("{} was changed from {} to {}, and {}.", knob.file, expected, found,
                                     restored ? "has been restored" : "could not be restored"),
                         lowered, outgrown});
      limits_.changed_by_job = true;
    }
    return changes;
  }

  void lift_soft_limit() override {
    if (!wanted_.soft || wanted_.soft == unlimited) return;
    rewrite({.soft = unlimited});
    wanted_.soft = unlimited;
  }

  void kill_all() override { job_->kill_all(); }

  bool remove() override {
    if (job_ && !parent_.remove_child(*job_)) return false;
    job_.reset();
    if (!std::exchange(released_, true)) parent_.release();
    return true;
  }

 private:
  struct Written {
    Knob knob;
    std::string expected;
  };

  void make_cgroup() {
    job_ = parent_.make_child(footprint_.owner, [this](const std::string& name) {
      footprint_.cgroup.fill('\0');
      name.copy(footprint_.cgroup.data(), footprint_.cgroup.size() - 1);
    });
  }

  std::optional<Bytes> fit_hard_limit() {
    const auto tightest = ancestry_.tightest();
    const auto ceiling = ancestry_.ceiling(parent_.own_cgroup());
    footprint_.stands_in = false;
    const auto stand_in_for = [this](const Enclosing& enclosing) {
      footprint_.stands_in = true;
      footprint_.stands_in_for = enclosing.level;
      copied_ = enclosing.limit.bytes;
    };
    // Runtimes look only at their own cgroup, so a job with no limit is shown the one above.
    const auto hard = plan_.hard || !tightest ? plan_.hard : tightest->limit.bytes;
    if (!plan_.hard && tightest) stand_in_for(*tightest);
    if (!ceiling || hard <= ceiling->bytes) return hard;

    const OuterLimit& outer = ceiling->enclosing.limit;
    const bool allocated = is_allocation(plan_, ceiling->enclosing);
    const bool barely = plan_.hard && plan_.hard <= outer.bytes &&
                        *plan_.hard - ceiling->bytes <= std::max(mebibytes(8), *plan_.hard / 20);
    if (!allocated && !barely) stand_in_for(ceiling->enclosing);
    warnings_.push_back(
        {fmt::format("The limit is set to {}, just below the {} of {}, whose kill would take "
                     "cgleash and the report along.",
                     human(ceiling->bytes), human(outer.bytes.value_or(Bytes{})), outer.cgroup.value_or("")),
         plan_.hard && !allocated});
    return ceiling->bytes;
  }

  // A stand-in must not outlast the limit that it copies.
  void follow_outer_limit() {
    if (!footprint_.stands_in || written_.empty()) return;
    if (ancestry_.limit_at(footprint_.stands_in_for).bytes == copied_) return;
    wanted_.hard = fit_hard_limit().value_or(unlimited);
    // Cgroup v1 refuses a limit above the one on memory and swap together, so raising both takes two rounds.
    for (int round = 0; round < 2; ++round) rewrite({.hard = wanted_.hard, .swap = wanted_.swap});
    footprint_.bounds.hard = job_->limit();
    publish_bounds();
  }

  void apply() {
    for (const Knob& knob : job_->knobs(wanted_, plan_.on_oom == OnOom::job)) {
      const auto text = job_->write(knob.file, knob.value) ? job_->read(knob.file) : std::nullopt;
      if (text) {
        written_.push_back({knob, first_line(*text)});
      } else if (knob.required || errno != ENOENT) {
        throw refusal(hierarchy_, parent_of(job_->name()), "cannot set " + knob.file, errno);
      }
    }
  }

  void rewrite(const Bounds& changed) {
    for (const Knob& knob : job_->knobs(changed, false)) {
      for (Written& written : written_) {
        if (written.knob.file != knob.file) continue;
        written.knob = knob;
        // If the write fails, the next restore_limits() sees a difference and tries again.
        written.expected =
            job_->write(knob.file, knob.value) ? first_line(job_->read(knob.file).value_or("")) : knob.value;
      }
    }
  }

  void watch() {
    const std::string callers = child_of(parent_of(job_->name()), callers_leaf);
    if (parent_.own_cgroup() == callers) footprint_.among_callers = true;
    launcher_ = open_cgroup(hierarchy_, footprint_.among_callers ? callers : parent_.own_cgroup());
    limits_.cgroup = job_->name();
    publish_bounds();
  }

  void publish_bounds() {
    const Bounds& bounds = footprint_.bounds;
    limits_.hard = if_limited(bounds.hard);
    limits_.soft = if_limited(bounds.soft);
    limits_.swap = if_limited(bounds.swap);
    limits_.protect = bounds.protect >= unlimited ? limits_.hard : bounds.protect;
    const auto tightest = ancestry_.tightest();
    limits_.outer = tightest ? std::optional(tightest->limit) : std::nullopt;
  }

  void warn_of_gaps() {
    if (if_limited(wanted_.swap) && !limits_.swap && machine_swap() > Bytes{}) {
      const bool needs_limit = !wanted_.hard && exists(job_->dir(), "memory.memsw.limit_in_bytes");
      warnings_.push_back(
          {needs_limit
               ? "Swap is not limited: on cgroup v1 that needs --memory."
               : "Swap cannot be limited, because this kernel does not account for it, so the job may "
                 "swap instead of being killed. Boot with swapaccount=1, or turn swap off."});
    }
    if (wanted_.protect && !footprint_.bounds.protect) {
      warnings_.push_back({"--protect is not applied: it needs cgroup v2."});
    }
    struct stat procs {};
    const std::string parent = parent_of(job_->name());
    if (plan_.user && stat((hierarchy_.path_of(parent) + "/cgroup.procs").c_str(), &procs) == 0 &&
        procs.st_uid == plan_.user->uid) {
      warnings_.push_back(
          {fmt::format("The job's user owns {}, so the job could leave its cgroup.", parent)});
    }
  }

  const Plan& plan_;
  Footprint& footprint_;
  Hierarchy hierarchy_;
  Parent parent_;
  std::unique_ptr<Cgroup> job_;
  std::unique_ptr<Cgroup> launcher_;
  Bounds wanted_;
  std::optional<Bytes> copied_;
  std::vector<Written> written_;
  bool released_ = false;
};

}  // namespace

std::unique_ptr<Enclosure> make_cgroup_enclosure(const Plan& plan, Footprint& footprint) {
  Hierarchy hierarchy = find_hierarchy();
  const std::string parent = choose_parent(hierarchy, plan);
  auto enclosure = std::make_unique<CgroupEnclosure>(plan, footprint, hierarchy, parent);
  enclosure->create();
  return enclosure;
}

std::unique_ptr<Enclosure> adopt_cgroup_enclosure(const Plan& plan, Footprint& footprint) {
  const std::string name = footprint.cgroup.data();
  if (name.empty()) return nullptr;
  try {
    auto enclosure = std::make_unique<CgroupEnclosure>(plan, footprint, find_hierarchy(), parent_of(name));
    enclosure->adopt(name);
    return enclosure;
  } catch (const Obstacle&) {
    return nullptr;
  }
}

}  // namespace cgleash
