#!/usr/bin/env bash
# Records a report and a timeline for each verdict, into /out. It exhausts memory, so it runs only in a guest:
#   tests/guest/guest --memory 512 --share BUILD/bin --out DIR <(echo "PATH=BUILD/bin:\$PATH"; cat THIS_FILE)
[[ $(</proc/sys/kernel/hostname) == guest ]] || { echo "this script runs only in a guest" >&2; exit 1; }

cat >/usr/bin/simulate <<'END'
#!/usr/bin/perl
# Steps: +N takes N MiB, -N frees them, wN writes N MiB to a file, sN sleeps N seconds.
my @held;
open my $file, '>', "/scratch/data.$$" or die;
unlink "/scratch/data.$$";
for (@ARGV) {
  my ($step, $n) = /(.)(.*)/;
  sleep $n, next if $step eq 's';
  for my $i (1 .. $n) {
    push @held, chr($i % 128) x 1048576 if $step eq '+';
    pop @held if $step eq '-';
    syswrite $file, 'x' x 1048576 if $step eq 'w';
    select undef, undef, undef, $ENV{PACE} // 0.01;
  }
}
END
chmod +x /usr/bin/simulate

root=/sys/fs/cgroup
echo +memory >$root/cgroup.subtree_control
for name in batch small; do
  mkdir $root/$name
  echo +memory >$root/$name/cgroup.subtree_control
done
echo 64M >$root/small/memory.max

record() { cgleash -v --user job --report "/scratch/$1.json" --timeline "/scratch/$1.csv" "${@:2}"; }

record exited --cgroup /batch -m 256M simulate +30 w20 s1 +10 s1
record one-second --cgroup /batch -m 64M simulate +25
record signaled --cgroup /batch sh -c 'kill -9 $$'
record not-started --cgroup /batch -m 64M absent-program
PACE=0.06 record memory-limit --cgroup /batch -m 200M --margin 10% --soft 80% \
  simulate +60 s2 w70 s2 +50 s3 -40 s2 +200
record soft-limit --cgroup /batch -m 128M --soft 50% --on-soft stop simulate +100 s20
record outer-limit --cgroup /small -m 256M simulate +128
PACE=0 record host-memory --cgroup /batch -m 4G simulate +2000
record polled --enforce poll -m 48M simulate +100 s20
record running --cgroup /batch -m 64M simulate +10 s6 &
sleep 4
cp /scratch/*.json /scratch/*.csv /out
wait
