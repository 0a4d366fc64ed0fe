// Reading the cgroups above a job. These trees are plain files, so they test the reading and nothing else.
#include "launcher/cgroup/ancestry.hpp"

#include "checks.hpp"
#include "folder.hpp"

using namespace cgleash;

namespace {

struct CgroupTree : Folder {
  void add(const std::string& name, std::string_view limit) const {
    write(name + "/memory.max", limit);
    write(name + "/memory.events.local", "high 0\noom 0\noom_kill 0\n");
  }
  [[nodiscard]] Ancestry above(const std::string& name) const {
    return {{.own = name, .mount = path, .top = "/"}, name};
  }
};

}  // namespace

TEST_CASE_METHOD(CgroupTree, "the tightest limit need not be the nearest, and the real root hides none") {
  add("batch", "1048576");
  add("batch/slot", "max");
  const Ancestors ancestors = above("/batch/slot").read();
  REQUIRE(ancestors.tightest() != nullptr);
  CHECK(ancestors.tightest()->level == 1);
  CHECK(ancestors.tightest()->limit.cgroup == "/batch");
  CHECK(ancestors.tightest()->limit.bytes == 1_MiB);
  CHECK_FALSE(ancestors.hidden);
}

TEST_CASE_METHOD(CgroupTree, "a container's root may hide limits above it") {
  add(".", "max");
  CHECK(above("/").read().hidden);
}

TEST_CASE_METHOD(CgroupTree, "running out is counted at its level, and a changed limit is read again") {
  add("batch", "1048576");
  add("batch/slot", "max");
  Ancestry ancestry = above("/batch/slot");
  ancestry.read();
  write("batch/memory.events.local", "high 4\noom 3\noom_kill 0\n");
  write("batch/memory.max", "2097152");
  const OomCounts counts = ancestry.count({}, true).value();
  CHECK((counts.outer[0] == 0 && counts.outer[1] == 3 && counts.outer_throttles == 4));
  CHECK(ancestry.read().all.at(1).limit.bytes == 2_MiB);
}

TEST_CASE_METHOD(CgroupTree, "on cgroup v1, a limit that was never reached is known not to have been") {
  const Hierarchy hierarchy{.version = Enforcement::cgroup_v1, .own = "/job", .mount = path, .top = "/"};
  write("job/memory.limit_in_bytes", "67108864");
  for (const bool full : {false, true}) {
    write("job/memory.max_usage_in_bytes", full ? "67108864" : "33554432");
    CHECK(Ancestry(hierarchy, "/job").read().all.at(0).was_full == full);
  }
}
