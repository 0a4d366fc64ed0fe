// Reading the kernel's files.
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "checks.hpp"
#include "launcher/poll/process_tree.hpp"
#include "launcher/run/processes.hpp"
#include "launcher/system/statistics.hpp"

using namespace cgleash;

TEST_CASE("on a hybrid system the memory controller is found on v1") {
  const Hierarchy found =
      parse_hierarchy("4:cpu,cpuacct:/a\n3:memory:/batch/7\n0::/other\n",
                      "30 25 0:26 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
                      "31 25 0:27 / /sys/fs/cgroup/memory rw shared:9 - cgroup cgroup rw,memory\n");
  CHECK(found.version == Enforcement::cgroup_v1);
  CHECK(found.path_of(found.own) == "/sys/fs/cgroup/memory/batch/7");
}

TEST_CASE("a container's mount of its own cgroup gives the right paths") {
  const Hierarchy found =
      parse_hierarchy("0::/pod/one/app\n",
                      "30 25 0:26 /pod/one /my\\040cgroups ro - cgroup2 cgroup2 rw,memory_localevents\n");
  CHECK(found.path_of(found.own) == "/my cgroups/app");
  CHECK(found.read_only);
  CHECK(found.local_events);
  CHECK(mentions(refusal_of([] { parse_hierarchy("0::/\n", "1 1 0:1 / / rw - ext4 /dev/a rw\n"); }),
                 "mounted"));
}

TEST_CASE("a cgroup is not within one that its name merely starts with") {
  CHECK(is_within("/a/b", "/a"));
  CHECK_FALSE(is_within("/ab", "/a"));
  CHECK_FALSE(is_within("/../a", "/"));
}

TEST_CASE("need has tmpfs and kernel memory in it, and no cache") {
  const Sample sample = parse_sample_v2(
      "anon 1000\nfile 9000\nkernel 700\nsock 5\nshmem 2000\ninactive_anon 3000\nactive_anon 0\n"
      "inactive_file 4000\nactive_file 3000\nunevictable 0\nslab_reclaimable 600\n");
  CHECK(sample.need == Bytes{1000 + 2000 + 100 + 5});
  CHECK(sample.cache == Bytes{7600});
  CHECK(sample.shared == Bytes{2000});
  CHECK(
      parse_sample_v1("rss 1\ntotal_cache 6000\ntotal_rss 1000\ntotal_shmem 2000\ntotal_inactive_file 4000\n")
          .need == Bytes{3000});
}

TEST_CASE("pages that were freed lazily are no need") {
  CHECK(parse_sample_v2("anon 1000\nfile 200\ninactive_anon 400\ninactive_file 800\n").need == Bytes{400});
  CHECK(parse_sample_v1("total_rss 1000\ntotal_cache 200\ntotal_inactive_anon 400\ntotal_inactive_file 800\n")
            .need == Bytes{400});
  CHECK(parse_sample_v2("anon 1000\nfile 200\ninactive_file 800\n").freed == Bytes{600});
  CHECK(parse_sample_v1("total_rss 1000\ntotal_cache 200\ntotal_inactive_file 800\n").freed == Bytes{600});
  CHECK(parse_share("Pss_Anon: 1000 kB\nLazyFree: 600 kB\n", {}).anonymous == kibibytes(400));
}

TEST_CASE("a lazily freed page that the kernel has taken off its list to drop is no need") {
  CHECK(parse_sample_v2("anon 1000\ninactive_anon 400\ninactive_file 500\n").need == Bytes{400});
  CHECK(parse_sample_v1("total_rss 1000\ntotal_inactive_anon 400\ntotal_inactive_file 500\n").need ==
        Bytes{400});
}

TEST_CASE("counts that disagree take nothing from shared memory") {
  CHECK(parse_sample_v2("anon 100\nfile 500\nshmem 500\ninactive_file 800\n").need == Bytes{500});
  CHECK(parse_sample_v2("anon 100\nfile 300\nshmem 500\n").need == Bytes{600});
  CHECK(parse_sample_v1("total_cache 500\ntotal_shmem 500\ntotal_inactive_file 800\n").need == Bytes{500});
  CHECK(parse_sample_v1("total_rss 100\ntotal_cache 300\ntotal_shmem 500\n").need == Bytes{600});
}

TEST_CASE("a process's name cannot shift the fields of its stat") {
  const ProcessStat stat =
      parse_stat("7 (a) R 9 (b) S 1 7 7 0 -1 64 10 20 1 2 30 0 40 0 20 0 3 0 555 4096 2 0")
          .value_or(ProcessStat{});
  CHECK(stat.name == "a) R 9 (b");
  CHECK(stat.state == 'S');
  CHECK(stat.parent == 1);
  CHECK(stat.faults == 11);
  CHECK(stat.start_tick == 555);
  CHECK_FALSE(parse_stat("7 (a) S 1"));
}

TEST_CASE(
    "a SIGKILL that was sent shows in a process's status, and one that only ends its threads does not") {
  CHECK(parse_status("SigPnd:\t0000000000000000\nShdPnd:\t0000000000000100\n").being_killed());
  CHECK_FALSE(parse_status("SigPnd:\t0000000000000100\nShdPnd:\t0000000000000200\n").being_killed());
}

TEST_CASE("an orphan is found when it is handed to a process that has not run") {
  auto [go, let_go] = make_pipe();
  auto [done, tell] = make_pipe();
  char byte = 0;
  const int adopter = fork_or_fail();
  if (adopter == 0) {
    setpgid(0, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (fork() != 0) _exit(pause());
    // It makes an orphan, whose parent is gone before the tree is looked at again.
    if (write(tell.get(), &byte, 1) != 1 || read(go.get(), &byte, 1) != 1) _exit(1);
    if (fork() == 0) _exit(fork() == 0 ? pause() : 0);
    wait(nullptr);
    _exit(write(tell.get(), &byte, 1) == 1 ? pause() : 1);
  }
  ProcessTree tree;
  CHECK(read(done.get(), &byte, 1) == 1);
  CHECK(retry_for(Seconds(60), [&] { return tree.update().at(adopter).stat.value().state == 'S'; }));
  CHECK(tree.update().size() == 2);
  CHECK((write(let_go.get(), &byte, 1) == 1 && read(done.get(), &byte, 1) == 1));
  CHECK(tree.update().size() == 3);
  killpg(adopter, SIGKILL);
  kill_and_reap(adopter);
}
