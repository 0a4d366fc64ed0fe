# A v2 guest runs each job on cgroup v2 and polled, and needs memory.peak, so Linux 5.19 or later.
foreach(cgroup v2 v1)
  set(guest GUEST --cgroup ${cgroup} --memory 2048)
  add_guest_test(generated.few-${cgroup} ${guest} TESTS test_generated)
  add_guest_test(generated.many-${cgroup} ${guest} TIMEOUT 1800 TESTS test_generated --env=JOBS=200)
  add_guest_test(generated.busy-${cgroup} ${guest} TESTS test_generated --env=SEED=201 --env=JOBS=50 --env=CPU_HOG=1)
endforeach()
