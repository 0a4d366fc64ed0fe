// cgleash-spank.so: delegates each task's cgroup to the job's user, and puts cgleash in front of the task.
// All but the last function run as root, inside slurmstepd. A hook that fails could drain the node, so each
// returns success whatever happens. The job then runs as it would without the plugin, or is polled.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <slurm/slurm.h>
#include <slurm/spank.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define UNUSED __attribute__((unused))

SPANK_PLUGIN(cgleash, 1)

extern slurm_conf_t slurm_conf __attribute__((weak));

static struct task {
  pid_t pid;
  char cgroup[512];
} * tasks;
static uint32_t task_count, tasks_found, tasks_ended;
static pid_t stepd, relay;
static int relay_fd = -1;
static pthread_t watcher;

static const char* file_of(const struct task* task, const char* name, char path[PATH_MAX]) {
  return snprintf(path, PATH_MAX, "/sys/fs/cgroup%s/%s", task->cgroup, name) > 0 ? path : "";
}

static bool write_to(const struct task* task, const char* name, const char* text) {
  const int fd = open(file_of(task, name, (char[PATH_MAX]){0}), O_WRONLY | O_CLOEXEC);
  const bool written = fd >= 0 && write(fd, text, strlen(text)) > 0;
  if (fd >= 0) close(fd);
  return written;
}

// False unless the process lives, on a machine that has only cgroup v2.
static bool read_cgroup(pid_t pid, char name[512]) {
  char path[64];
  FILE* file = snprintf(path, sizeof path, "/proc/%d/cgroup", pid) > 0 ? fopen(path, "re") : NULL;
  const bool found = file != NULL && fscanf(file, "0::%511[^\n]", name) == 1;
  if (file != NULL) fclose(file);
  return found;
}

// It must be the task's own cgroup, with the memory controller and with cgroup.kill, from Linux 5.14.
static bool find_cgroup(struct task* task) {
  char path[PATH_MAX];
  return read_cgroup(task->pid, task->cgroup) && strstr(task->cgroup, "/user/task_") != NULL &&
         strstr(task->cgroup, "/task_special") == NULL &&
         access(file_of(task, "memory.max", path), F_OK) == 0 &&
         access(file_of(task, "cgroup.kill", path), F_OK) == 0;
}

static bool has_moved_down(const struct task* task) {
  char name[512];
  const size_t size = strlen(task->cgroup);
  return read_cgroup(task->pid, name) && strncmp(name, task->cgroup, size) == 0 && name[size] == '/';
}

// Slurm signals those of its children that it finds in its own cgroups, and does not look below them. But a
// cgroup that limits its children can hold no process. So this child stands in for the tasks that have moved.
static _Noreturn void relay_signals(const sigset_t* all) {
  syscall(SYS_close_range, 0, ~0U, 0);
  prctl(PR_SET_NAME, "cgleash-relay");
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != stepd) _exit(0);
  for (siginfo_t got;;) {
    if (sigwaitinfo(all, &got) < 0 || got.si_pid != stepd) continue;
    for (const struct task* task = tasks; task < tasks + task_count; ++task) {
      if (has_moved_down(task)) kill(task->pid, got.si_signo);
    }
  }
}

static int remove_below(const char* path, UNUSED const struct stat* entry, int kind, struct FTW* place) {
  return kind == FTW_DP && place->level > 0 ? rmdir(path) : 0;
}

// Slurm cannot remove a cgroup that has others in it, and before 25.05 does not kill what is in those.
static void clear_cgroups(void) {
  int naps_left = 100;
  for (const struct task* task = tasks; task < tasks + task_count; ++task) {
    char path[PATH_MAX];
    struct stat folder;
    // A folder has two links, and one more for each folder in it.
    while (stat(file_of(task, ".", path), &folder) == 0 && folder.st_nlink > 2 &&
           write_to(task, "cgroup.kill", "1")) {
      if (nftw(path, remove_below, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) == 0 || naps_left-- <= 0) break;
      poll(NULL, 0, 100);
    }
  }
}

// The relay cannot pass a SIGKILL on, so this thread does that when the relay dies.
static void* watch_relay(void* unused) {
  struct pollfd ended = {relay_fd, POLLIN, 0};
  while (poll(&ended, 1, -1) < 0) continue;
  clear_cgroups();
  return unused;
}

static bool start_relay(void) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  if ((relay = fork()) == 0) relay_signals(&all);
  relay_fd = relay > 0 ? (int)syscall(SYS_pidfd_open, relay, 0) : -1;
  const bool started = relay_fd >= 0 && pthread_create(&watcher, NULL, watch_relay, NULL) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (!started && relay > 0 && kill(relay, SIGKILL) == 0) waitpid(relay, NULL, 0);
  if (!started) relay = 0;
  return started;
}

static void end_relay(void) {
  if (relay == 0) return;
  syscall(SYS_pidfd_send_signal, relay_fd, SIGKILL, NULL, 0);
  pthread_join(watcher, NULL);
  waitpid(relay, NULL, WNOHANG);
  relay = 0;
  clear_cgroups();
}

// The files that hold limits stay root's. The two bounds keep the removal short.
static bool delegate(const struct task* task, uid_t user) {
  const char* names[] = {".", "cgroup.procs", "cgroup.threads", "cgroup.subtree_control"};
  char path[PATH_MAX];
  bool done = write_to(task, "cgroup.max.depth", "32") && write_to(task, "cgroup.max.descendants", "10000");
  for (int i = 0; i < 4 && done; ++i) done = chown(file_of(task, names[i], path), user, (gid_t)-1) == 0;
  return done;
}

int slurm_spank_init(spank_t spank, UNUSED int count, UNUSED char** words) {
  if (spank_remote(spank) == 1) stepd = getpid();
  return 0;
}

// Each task is in its cgroup by now, and none starts until this has been called for the last.
int slurm_spank_task_post_fork(spank_t spank, UNUSED int count, UNUSED char** words) {
  int id = 0;
  uid_t user = 0;
  // Under contain_spank this is another process. The other gatherer would miss a task that has moved.
  const char* gatherer = &slurm_conf != NULL ? slurm_conf.job_acct_gather_type : NULL;
  if (getpid() != stepd || (gatherer != NULL && strstr(gatherer, "linux") != NULL)) return 0;
  if (spank_get_item(spank, S_TASK_ID, &id) || spank_get_item(spank, S_JOB_UID, &user)) return 0;
  if (spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &task_count)) return 0;
  if (tasks == NULL && (tasks = calloc(task_count, sizeof *tasks)) == NULL) return 0;
  if (spank_get_item(spank, S_TASK_PID, &tasks[id].pid) || !find_cgroup(&tasks[id])) return 0;
  if (++tasks_found < task_count || !start_relay()) return 0;
  for (const struct task* task = tasks; task < tasks + task_count; ++task) {
    if (!delegate(task, user)) slurm_info("cgleash: cannot delegate %s", task->cgroup);
  }
  return 0;
}

// After the last task, Slurm kills all that is left of the step.
int slurm_spank_task_exit(UNUSED spank_t spank, UNUSED int count, UNUSED char** words) {
  if (++tasks_ended == task_count) end_relay();
  return 0;
}

int slurm_spank_exit(UNUSED spank_t spank, UNUSED int count, UNUSED char** words) {
  end_relay();
  return 0;
}

#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 11, 0)
// This runs as the user, in the task's own process.
int slurm_spank_task_init(spank_t spank, int count, char** words) {
  char path[PATH_MAX + sizeof CGLEASH_WRAPPER];
  int size = 0;
  char** command = NULL;
  Dl_info self;
  for (int i = 0; i < count; ++i) {
    if (strcasecmp(words[i], "wrap=yes") != 0) return 0;
  }
  // A container would not have the wrapper. Slurm completes a name that ends in a slash, for --bcast.
  if (spank_getenv(spank, "SLURM_CONTAINER", path, sizeof path) == ESPANK_SUCCESS) return 0;
  if (spank_get_item(spank, S_JOB_ARGV, &size, &command) || dladdr(&stepd, &self) == 0) return 0;
  if (size > 0 && command[0][0] != '\0' && command[0][strlen(command[0]) - 1] == '/') return 0;
  if (realpath(self.dli_fname, path) == NULL) return 0;
  memcpy(strrchr(path, '/') + 1, CGLEASH_WRAPPER, sizeof CGLEASH_WRAPPER);
  if (access(path, X_OK) == 0) spank_prepend_task_argv(spank, 1, (const char*[]){path});
  return 0;
}
#endif
