#!/bin/sh
# Makes the kernel kill at a cgroup's own limit, at a parent's, and for the machine, and writes /out/dmesg.txt.
# usage: tests/guest/guest --memory 512 --out DIR tests/report/record-kernel-log.sh
set -u
[ "$(hostname)" = guest ] || { echo "This runs only in a guest." >&2 && exit 2; }
cd /sys/fs/cgroup || exit
echo +memory >cgroup.subtree_control
mkdir own batch batch/slot1 free
echo +memory >batch/cgroup.subtree_control
echo 64M >own/memory.max
echo 1 >own/memory.oom.group
echo 100M >batch/memory.max
dmesg --clear
for cgroup in own batch/slot1 free; do
  sh -c "echo 0 >$cgroup/cgroup.procs; head -c 2G /dev/zero | tail"
done
dmesg >/out/dmesg.txt
