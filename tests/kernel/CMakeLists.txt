# What differs between kernels runs on both: who is blamed, and how memory is counted and reclaimed.
set(blame test_scenarios.Kernel test_verdicts.OwnLimit test_verdicts.OuterLimits)
set(reclaim test_need.Need test_need.Explanations test_throttling test_stalls test_slow_disks)
set(new_kernels test_need.MultiSizeHugePages test_need.CountedHugePages)
set(loans test_loans.Borrowing test_loans.Recalls test_loan_races.SharedParent test_loan_races.FullMachine)

add_guest_test(kernel.verdicts-6.1 GUEST --kernel 6.1 --swap 64
               TESTS ${blame} test_scenarios.Poll test_scenarios.PollAlone test_verdicts.WholeMachine test_programs)
add_guest_test(kernel.verdicts-6.12 GUEST --kernel 6.12 --swap 64
               TESTS ${blame} test_scenarios.KernelAlone test_verdicts.InstantHog test_cgroups test_report_disks
                     test_pids test_top_users)
add_guest_test(kernel.verdicts-v1 GUEST --cgroup v1 --swap 256
               TESTS test_scenarios.Kernel test_scenarios.KernelAlone test_blame_v1 test_unseen.Swap
                     test_unseen.Kernel test_loans.WithoutV2 test_pids test_neighbours.NoLimit)
set_property(TEST kernel.verdicts-6.12 kernel.verdicts-v1 APPEND PROPERTY LABELS main)

add_guest_test(kernel.unseen GUEST --swap 256 TESTS test_unseen test_stuck_disks test_pids test_neighbours)
add_guest_test(kernel.unseen-5.10 GUEST --kernel 5.10 TESTS test_unseen.Kernel test_unseen.Polled test_pids)
add_guest_test(kernel.advice GUEST --kernel 6.12 --memory 3072 TIMEOUT 1500 TESTS test_advice)
add_guest_test(kernel.loans-6.1 GUEST --kernel 6.1 TESTS ${loans})
add_guest_test(kernel.loans-6.12 GUEST --kernel 6.12 TESTS ${loans})
# Enterprise kernels boot without pressure files.
add_guest_test(kernel.memory-6.1 GUEST --kernel 6.1 --swap 64 --append psi=0 TESTS ${reclaim})
add_guest_test(kernel.memory-6.12 GUEST --kernel 6.12 TESTS ${reclaim} ${new_kernels})

# The two ends of the range of kernels.
add_guest_test(kernel.verdicts-5.10 GUEST --kernel 5.10 --swap 64 TESTS ${blame} test_scenarios.KernelAlone)
add_guest_test(kernel.scenarios-v1-5.10 GUEST --kernel 5.10 --cgroup v1 --swap 64
               TESTS test_scenarios.Kernel test_scenarios.KernelAlone)
add_guest_test(kernel.verdicts-newest GUEST --kernel newest --swap 64
               TESTS ${blame} test_scenarios.KernelAlone test_verdicts.WholeMachine test_cgroups test_pids)
add_guest_test(kernel.memory-newest GUEST --kernel newest TESTS ${reclaim} ${new_kernels})
add_guest_test(kernel.loans-newest GUEST --kernel newest TESTS ${loans})

foreach(series 6.12 newest)
  add_guest_test(kernel.hardest-race-${series} GUEST --kernel ${series} ENV ROUNDS=300 TIMEOUT 3600
                 TESTS test_loan_races.SharedParent.test_from_a_score_of_800_and_with_large_reads)
  set_property(TEST kernel.hardest-race-${series} PROPERTY RUN_SERIAL ON)
endforeach()

add_subdirectory(places)
