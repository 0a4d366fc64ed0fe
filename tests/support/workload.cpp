// A job for the tests: it runs the steps given as its arguments, in order. Without any, it lists them.
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <new>
#include <span>
#include <string_view>

namespace {

constexpr std::size_t page = 4096;
constexpr int own_failure = 99;

using Words = char* const*;
using Region = std::span<char>;

std::array<Region, 4096> held;
std::size_t regions_held = 0;
std::array<char, 65536> buffer;
std::array<std::atomic<int>, NSIG> arrived;
std::array<int, NSIG> awaited;

std::atomic<int>* meetings;  // Shared with all forks.

void run(Words words);

void check(bool good, const char* what) {
  if (good) return;
  dprintf(STDERR_FILENO, "workload: %s: %s\n", what, strerror(errno));
  _exit(own_failure);
}

double number(const char* text) {
  char* end = nullptr;
  const double value = strtod(text, &end);
  errno = EINVAL;
  check(end != text && *end == '\0' && value >= 0, text);
  return value;
}

int integer(const char* text) { return static_cast<int>(number(text)); }
std::size_t mebibytes(const char* text) { return static_cast<std::size_t>(number(text) * (1 << 20)); }

int signal_number(const char* text) {
  for (int signal = 1; signal < SIGRTMIN; ++signal) {
    const char* name = sigabbrev_np(signal);
    if (name != nullptr && std::string_view(name) == text) return signal;
  }
  check(integer(text) < NSIG, text);
  return integer(text);
}

double now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

void sleep_for(double seconds) {
  const auto nanoseconds = static_cast<std::int64_t>(seconds * 1e9);
  timespec left{nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  while (nanosleep(&left, &left) != 0) check(errno == EINTR, "nanosleep");
}

std::size_t random_below(std::size_t bound) {
  static std::uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (state >> 33) % bound;
}

void write_pages(Region region) {
  for (std::size_t at = 0; at < region.size(); at += page) *static_cast<volatile char*>(&region[at]) = 1;
}

void read_page(Region region, std::size_t at) {
  [[maybe_unused]] const char byte = *static_cast<volatile char*>(&region[at]);
}

Region map(std::size_t size, int protection, int flags, int fd) {
  void* start = mmap(nullptr, size, protection, flags, fd, 0);
  check(start != MAP_FAILED, "mmap");
  return {static_cast<char*>(start), size};
}

Region allocate(std::size_t size, int sharing = MAP_PRIVATE) {
  const Region region = map(size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1);
  write_pages(region);
  return region;
}

void unmap(Region region) { munmap(region.data(), region.size()); }

void free_lazily(Region region) { check(madvise(region.data(), region.size(), MADV_FREE) == 0, "madvise"); }

void hold(Region region) {
  errno = ENOSPC;
  check(regions_held < held.size(), "too many regions");
  held[regions_held++] = region;
}

void free_all() {
  while (regions_held > 0) unmap(held[--regions_held]);
}

struct File {
  int fd;

  explicit File(const char* path, int flags = O_RDONLY) : fd(open(path, flags | O_CLOEXEC, 0666)) {
    check(fd >= 0, path);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { close(fd); }

  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(lseek(fd, 0, SEEK_END)); }
  [[nodiscard]] Region mapped() const { return map(size(), PROT_READ, MAP_SHARED, fd); }
};

void count_signal(int signal) { ++arrived[static_cast<std::size_t>(signal)]; }

bool has_arrived(int signal) { return arrived[static_cast<std::size_t>(signal)] > 0; }

void print_signal(int signal) {
  std::array<char, 11> line{"signal 00\n"};
  line[7] = static_cast<char>('0' + signal / 10);
  line[8] = static_cast<char>('0' + signal % 10);
  if (write(STDOUT_FILENO, line.data(), line.size() - 1) < 0) _exit(own_failure);
  count_signal(signal);
}

void handle(int signal, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  // A blocked signal would merge with its double, which is what the tests look for.
  action.sa_flags = SA_RESTART | SA_NODEFER;
  check(sigaction(signal, &action, nullptr) == 0, "sigaction");
}

int catch_signal(const char* name) {
  const int signal = signal_number(name);
  struct sigaction action {};
  sigaction(signal, nullptr, &action);
  if (action.sa_handler != print_signal) handle(signal, count_signal);
  return signal;
}

int shedding_signal = 0;

bool must_shed() { return shedding_signal != 0 && has_arrived(shedding_signal); }

void grow(Words words) {
  for (int step = 0; step < integer(words[0]) && !must_shed(); ++step) {
    hold(allocate(1 << 20));
    sleep_for(number(words[1]) / 1000);
  }
}

void spike(Words words) {
  const Region region = allocate(mebibytes(words[0]));
  sleep_for(number(words[1]) / 1000);
  unmap(region);
}

void fill_by_one_read(Words words) {
  const Region region = map(mebibytes(words[0]), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  check(read(File("/dev/zero").fd, region.data(), region.size()) == std::ssize(region), "read");
  hold(region);
}

void write_file(Words words) {
  const File file(words[0], O_WRONLY | O_CREAT | O_TRUNC);
  buffer.fill('x');
  for (std::size_t left = mebibytes(words[1]); left > 0;) {
    const ssize_t written = write(file.fd, buffer.data(), std::min(left, buffer.size()));
    check(written > 0, words[0]);
    left -= static_cast<std::size_t>(written);
  }
}

void read_file(Words words) {
  const File file(words[0]);
  ssize_t got = 1;
  while (got > 0) got = read(file.fd, buffer.data(), buffer.size());
  check(got == 0, words[0]);
}

void evict(Words words) {
  const File file(words[0]);
  check(fsync(file.fd) == 0 && posix_fadvise(file.fd, 0, 0, POSIX_FADV_DONTNEED) == 0, words[0]);
}

void pass_over_mapping(Words words) {
  const Region region = File(words[0]).mapped();
  for (std::size_t at = 0; at < region.size(); at += page) read_page(region, at);
  unmap(region);
}

void lock_mapping(Words words) {
  const Region region = File(words[0]).mapped();
  check(mlock(region.data(), region.size()) == 0, "mlock");
  hold(region);
}

void thrash(Words words) {
  const Region region = File(words[0]).mapped();
  for (const double end = now() + number(words[1]); now() < end;) {
    for (int i = 0; i < 16; ++i) read_page(region, random_below(region.size()));
  }
  unmap(region);
}

void attach(int fd) {
  struct stat file {};
  check(fstat(fd, &file) == 0, "fstat");
  const Region region = map(static_cast<std::size_t>(file.st_size), PROT_READ, MAP_SHARED, fd);
  for (std::size_t at = 0; at < region.size(); at += page) read_page(region, at);
  hold(region);
}

// Each read costs one page of tables, and maps the kernel's page of zeros, which costs nothing.
void fill_page_tables(Words words) {
  const auto table = static_cast<std::size_t>(getpagesize());
  const std::size_t reach = table / sizeof(void*) * table;
  const std::size_t size = mebibytes(words[0]) / table * reach;
  const Region region = map(size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
  madvise(region.data(), region.size(), MADV_NOHUGEPAGE);  // This fails where there are no huge pages.
  for (std::size_t at = 0; at < region.size(); at += reach) read_page(region, at);
  hold(region);
}

void share_through(int fd, const char* amount) {
  check(fd >= 0 && ftruncate(fd, static_cast<off_t>(mebibytes(amount))) == 0, "ftruncate");
  const Region region = map(mebibytes(amount), PROT_READ | PROT_WRITE, MAP_SHARED, fd);
  write_pages(region);
  hold(region);
}

// The segment is marked for removal at once, so it goes with its last user.
void share_by_system_v(Words words) {
  const int segment = shmget(IPC_PRIVATE, mebibytes(words[0]), 0600);
  check(segment >= 0, "shmget");
  void* start = shmat(segment, nullptr, 0);
  check(shmctl(segment, IPC_RMID, nullptr) == 0 && start != MAP_FAILED, "shmat");
  const Region region{static_cast<char*>(start), mebibytes(words[0])};
  write_pages(region);
  hold(region);
}

void take_huge_pages(Words words) { hold(allocate(mebibytes(words[0]), MAP_PRIVATE | MAP_HUGETLB)); }

// Opens pairs of descriptors, and writes to each until it is full.
void fill_buffers(const char* amount, bool sockets) {
  for (auto left = static_cast<ssize_t>(mebibytes(amount)); left > 0;) {
    std::array<int, 2> ends{};
    const int flags = O_NONBLOCK | O_CLOEXEC;
    check(
        (sockets ? socketpair(AF_UNIX, SOCK_STREAM | flags, 0, ends.data()) : pipe2(ends.data(), flags)) == 0,
        "descriptors");
    if (!sockets) fcntl(ends[1], F_SETPIPE_SZ, 1 << 20);
    for (ssize_t put = 0; (put = write(ends[1], buffer.data(), buffer.size())) > 0;) left -= put;
  }
}

// Threads, or processes that share this one's memory. They only sleep.
void start_sleepers(const char* count, int flags) {
  constexpr std::size_t stack_size = 4 * page;
  static std::atomic<int> starting;
  const auto nap = [](void* /*unused*/) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    --starting;
    while (true) syscall(SYS_ppoll, nullptr, 0, nullptr, nullptr, 0);
    return 0;
  };
  for (int i = 0; i < integer(count); ++i) {
    const Region stack = map(stack_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    ++starting;
    check(clone(nap, stack.data() + stack_size, CLONE_VM | flags, nullptr) > 0, "clone");
  }
  while (starting > 0) sleep_for(0.005);  // One that has not run yet would outlive its parent.
}

void read_at_random(Words words) {
  const File file(words[0]);
  const std::size_t pages = file.size() / page;
  for (const double end = now() + number(words[1]); now() < end;) {
    check(pread(file.fd, buffer.data(), page, static_cast<off_t>(random_below(pages) * page)) > 0, words[0]);
  }
}

void spin(Words words) {
  for (const double end = now() + number(words[0]); now() < end;) {
    for (int i = 0; i < 100'000; ++i) buffer[random_below(buffer.size())] = 1;
  }
}

void burn(Words words) {
  const auto used = [] { return static_cast<double>(clock()) / CLOCKS_PER_SEC; };
  for (const double end = used() + number(words[0]); used() < end;) {
    for (int i = 0; i < 100'000; ++i) buffer[random_below(buffer.size())] = 1;
  }
}

void write_pid(Words words) {
  check(dprintf(File(words[0], O_WRONLY | O_CREAT | O_APPEND).fd, "%d\n", getpid()) > 0, words[0]);
}

void set_oom_score(Words words) {
  check(dprintf(File("/proc/self/oom_score_adj", O_WRONLY).fd, "%s", words[0]) > 0, "oom_score_adj");
}

// The first row to arrive may be of a look that had begun already.
void wait_for_look(Words words) {
  const auto size = [words] {
    struct stat timeline {};
    check(stat(words[0], &timeline) == 0, words[0]);
    return timeline.st_size;
  };
  for (int row = 0; row < 2; ++row) {
    for (const auto before = size(); size() == before;) sleep_for(0.01);
  }
}

void meet(Words words) {
  for (++*meetings; *meetings < integer(words[0]);) sleep_for(0.005);
}

void wait_for_file(Words words) {
  while (access(words[0], F_OK) != 0) sleep_for(0.02);
}

void wait_for_lock(Words words) {
  const File file(words[0], O_RDONLY | O_CREAT);
  check(flock(file.fd, LOCK_SH) == 0, words[0]);
}

void wait_for_signal(Words words) {
  const auto signal = static_cast<std::size_t>(catch_signal(words[0]));
  ++awaited[signal];
  while (arrived[signal] < awaited[signal]) sleep_for(0.02);
}

void echo_line(Words /*words*/) {
  const ssize_t got = read(STDIN_FILENO, buffer.data(), buffer.size());
  check(got >= 0, "read");
  dprintf(STDOUT_FILENO, "read %.*s", static_cast<int>(got), buffer.data());
}

bool fork_child() {
  const pid_t child = fork();
  check(child >= 0, "fork");
  return child == 0;
}

void fork_copies(Words words) {
  meetings = new (allocate(page, MAP_SHARED).data()) std::atomic<int>;
  for (int copy = 0; copy < integer(words[0]); ++copy) {
    if (fork_child()) return;
  }
}

void burn_in_child(Words words) {
  if (fork_child()) {
    burn(words);
    _exit(0);
  }
  wait(nullptr);  // With SIGCHLD ignored, this returns when the child is gone, and gets nothing from it.
}

// One after the other, each worker writes a part and exits.
void fill_by_workers(Words words) {
  const Region region = map(mebibytes(words[0]), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
  constexpr std::size_t part = 4 << 20;
  for (std::size_t at = 0; at < region.size(); at += part) {
    if (fork_child()) {
      write_pages(region.subspan(at, std::min(part, region.size() - at)));
      _exit(0);
    }
    wait(nullptr);
  }
  hold(region);
}

// Returns 1 if a child failed.
int reap() {
  int code = 0;
  for (int status = 0; wait(&status) > 0;) code = status != 0 ? 1 : code;
  return code;
}

[[noreturn]] void finish() { _exit(reap()); }

void reap_or_fail(Words /*words*/) {
  if (reap() != 0) _exit(1);
}

void run_brief_workers(Words words) {
  for (int worker = 0; worker < integer(words[0]); ++worker) {
    if (fork_child()) {
      allocate(mebibytes(words[1]));
      sleep_for(0.025);
      _exit(0);
    }
  }
  reap_or_fail(words);
}

// The new thread takes over this one's thread-local storage, which is safe because this one only exits.
void change_thread(Words words) {
  constexpr std::size_t stack_size = 64 * page;
  const Region stack = map(stack_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  const auto go_on = [](void* rest) -> int {
    run(static_cast<Words>(rest));
    finish();
  };
  constexpr int flags = CLONE_VM | CLONE_THREAD | CLONE_SIGHAND | CLONE_FILES | CLONE_FS;
  check(clone(go_on, stack.data() + stack_size, flags, const_cast<char**>(words)) > 0, "clone");
  syscall(SYS_exit, 0);
}

void daemonise(Words /*words*/) {
  if (!fork_child()) _exit(0);
  check(setsid() >= 0, "setsid");
  if (!fork_child()) _exit(0);
}

void repeat(Words words) {
  const double end = now() + number(words[0]);
  do {
    run(words + 1);
  } while (now() < end);
  finish();
}

void become(Words words) {
  const auto id = static_cast<unsigned>(integer(words[0]));
  check(setgroups(0, nullptr) == 0 && setgid(id) == 0 && setuid(id) == 0, "setuid");
}

void block(Words words) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal_number(words[0]));
  sigprocmask(SIG_BLOCK, &set, nullptr);
}

void execute(Words words) {
  execvp(words[0], words);
  check(false, words[0]);
}

struct Step {
  std::string_view usage;
  const char* help;
  void (*action)(Words);
};

constexpr auto steps = std::to_array<Step>({
    {"hog MIB", "touch this much and hold it", [](Words w) { hold(allocate(mebibytes(w[0]))); }},
    {"gulp MIB", "the same, filled by one call of read()", fill_by_one_read},
    {"share MIB", "the same, in shared memory", [](Words w) { hold(allocate(mebibytes(w[0]), MAP_SHARED)); }},
    {"share-by-workers MIB", "the same, but only short-lived children touch it", fill_by_workers},
    {"share-file FILE MIB", "the same, in a new file that stays mapped",
     [](Words w) { share_through(File(w[0], O_RDWR | O_CREAT).fd, w[1]); }},
    {"memfd MIB", "the same, in a memfd",
     [](Words w) { share_through(memfd_create("workload", MFD_CLOEXEC), w[0]); }},
    {"sysv MIB", "the same, in a System V segment", share_by_system_v},
    {"huge MIB", "the same, in pages from hugetlbfs", take_huge_pages},
    {"pipes MIB", "the same, in pipes", [](Words w) { fill_buffers(w[0], false); }},
    {"sockets MIB", "the same, in sockets", [](Words w) { fill_buffers(w[0], true); }},
    {"tables MIB", "the same, in page tables", fill_page_tables},
    {"grow MIB MS", "the same, pausing after each MiB", grow},
    {"spike MIB MS", "touch this much, hold it this long, free it", spike},
    {"dirty", "write to all that is held, which copies a fork's pages",
     [](Words) { std::for_each_n(held.begin(), regions_held, write_pages); }},
    {"free", "free all that is held", [](Words) { free_all(); }},
    {"free-lazily", "let the kernel take all that is held when it wants to, as allocators do",
     [](Words) { std::for_each_n(held.begin(), regions_held, free_lazily); }},
    {"free-on SIG", "on this signal, stop growing and free all",
     [](Words w) { shedding_signal = catch_signal(w[0]); }},
    {"write FILE MIB", "stream into a file; under /dev/shm that fills tmpfs", write_file},
    {"read FILE", "stream from a file", read_file},
    {"evict FILE", "drop a file from the page cache", evict},
    {"map FILE", "make one pass over a mapped file", pass_over_mapping},
    {"attach FILE", "the same, and keep it mapped", [](Words w) { attach(File(w[0]).fd); }},
    {"attach-fd N", "the same for an open descriptor", [](Words w) { attach(integer(w[0])); }},
    {"lock FILE", "map a file and lock it in memory", lock_mapping},
    {"thrash FILE SECONDS", "touch a mapped file at random", thrash},
    {"random FILE SECONDS", "read pages of a file at random", read_at_random},
    {"spin SECONDS", "use the processor", spin},
    {"burn SECONDS", "use this much CPU time", burn},
    {"child-burns SECONDS", "the same in a child, until that has ended", burn_in_child},
    {"sleep SECONDS", "do nothing", [](Words w) { sleep_for(number(w[0])); }},
    {"say TEXT", "print a line", [](Words w) { dprintf(STDOUT_FILENO, "%s\n", w[0]); }},
    {"echo", "read a line, and print it after \"read\"", echo_line},
    {"pid FILE", "append the process's id to a file", write_pid},
    {"name TEXT", "rename the process", [](Words w) { prctl(PR_SET_NAME, w[0]); }},
    {"oom-score N", "set oom_score_adj", set_oom_score},
    {"meet N", "wait until the forks have reached such a step N times in all", meet},
    {"wait-file FILE", "wait until it exists", wait_for_file},
    {"wait-lock FILE", "wait, without waking, until nobody holds an exclusive flock on it", wait_for_lock},
    {"wait-look CSV", "wait until the launcher that writes this timeline has looked at us", wait_for_look},
    {"count SIG", "print \"signal NN\" each time that it arrives",
     [](Words w) { handle(signal_number(w[0]), print_signal); }},
    {"wait-signal SIG", "wait for one more of these; put count first to miss none", wait_for_signal},
    {"ignore SIG", "ignore it", [](Words w) { handle(signal_number(w[0]), SIG_IGN); }},
    {"block SIG", "block it", block},
    {"raise SIG", "send it to this process", [](Words w) { raise(signal_number(w[0])); }},
    {"fork N", "N children run the remaining steps too; exit 1 if one fails", fork_copies},
    {"workers N MIB", "N children touch this much each, and exit after 25 ms; wait for them",
     run_brief_workers},
    {"reap", "wait for all children; exit 1 if one failed", reap_or_fail},
    {"bomb", "fork for ever, and so does each child",
     [](Words) {
       while (fork() >= 0 || errno != ENOSYS) {
       }
     }},
    {"threads N", "start threads that sleep",
     [](Words w) { start_sleepers(w[0], CLONE_THREAD | CLONE_SIGHAND); }},
    {"change-thread", "a new thread runs the remaining steps, and the first one exits", change_thread},
    {"clones N", "start sleeping processes that share our memory", [](Words w) { start_sleepers(w[0], 0); }},
    {"hide", "make the memory map unreadable", [](Words) { prctl(PR_SET_DUMPABLE, 0); }},
    {"daemon", "exit 0, and run the remaining steps in a session of their own", daemonise},
    {"repeat SECONDS", "run the remaining steps again and again", repeat},
    {"user ID", "take this user and group", become},
    {"exec PROGRAM", "become this program, with the remaining words as its arguments", execute},
    {"exit CODE", "exit at once", [](Words w) { _exit(integer(w[0])); }},
});

void run(Words words) {
  while (*words != nullptr) {
    const char* name = *words++;
    const auto* step = std::find_if(steps.begin(), steps.end(), [name](const Step& known) {
      return known.usage.substr(0, known.usage.find(' ')) == name;
    });
    errno = EINVAL;
    check(step != steps.end(), name);
    const Words arguments = words;
    for (auto left = std::count(step->usage.begin(), step->usage.end(), ' '); left > 0; --left) {
      check(*words++ != nullptr, name);
    }
    step->action(arguments);
    if (must_shed()) free_all();
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    for (const Step& step : steps) dprintf(STDERR_FILENO, "%-20s %s\n", step.usage.data(), step.help);
    return own_failure;
  }
  run(argv + 1);
  finish();
}
