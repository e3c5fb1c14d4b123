#include "base/spawn.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"

enum { STACK_BYTES = 64 << 10, CLOSE_RANGE = 436 /* on every architecture; older headers lack it */ };

/* Under a prefix, lib/warptape is a folder. */
static bool is_program(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0;
}

static bool find_program(const char *directory, char program[PATH_MAX]) {
    static const char *const places[] = {"warptape", "../bin/warptape", "../../bin/warptape"};
    if (!directory) return realpath("/proc/self/exe", program);
    for (size_t i = 0; i < WT_COUNT(places); i++)
        if (wt_path(program, "%s/%s", directory, places[i]) && is_program(program)) return true;
    return false;
}

/* What the job has injected into itself has no business in the program. */
static bool is_injection(const char *assignment) {
    static const char *const names[] = {"LD_PRELOAD=", "LD_AUDIT=", "CUDA_INJECTION64_PATH=", "NVTX_INJECTION64_PATH="};
    for (size_t i = 0; i < WT_COUNT(names); i++)
        if (strncmp(assignment, names[i], strlen(names[i])) == 0) return true;
    return false;
}

struct wt_error *wt_spawn_init(struct wt_spawn *spawn, const char *directory) {
    if (!find_program(directory, spawn->program))
        return wt_error_new(WT_ERROR_SYSTEM,
                            "the warptape program is not in %s or its ../bin; put it beside the library",
                            directory ? directory : "/proc/self");
    for (char **entry = environ; entry && *entry; entry++) {
        if (is_injection(*entry)) continue;
        char *copy = strdup(*entry);
        if (copy && WT_PUSH(&spawn->environment, copy)) continue;
        free(copy);
        return wt_error_no_memory();
    }
    return WT_PUSH(&spawn->environment, NULL) ? NULL : wt_error_no_memory();
}

void wt_spawn_deinit(struct wt_spawn *spawn) {
    for (size_t i = 0; i < spawn->environment.count; i++) free(spawn->environment.items[i]);
    free(spawn->environment.items);
}

/* The next two functions run in new processes that borrow this thread's memory while it is suspended. They make raw
 * system calls only, and __clone is clone without the wrappers that sanitizers and other tools put around it. */
#define BORROWED __attribute__((no_sanitize("address", "thread", "undefined")))

int __clone(int (*run)(void *), void *stack, int flags, void *argument, ...);

struct launch {
    const struct wt_spawn *spawn;
    const char *arguments[4];
    int input;
    char *stack;
    int error;
};

BORROWED static int become_program(void *argument) {
    struct launch *launch = argument;
    syscall(SYS_setsid);
    const bool has_input = launch->input > 0 && syscall(SYS_dup3, launch->input, STDIN_FILENO, 0) == 0;
    syscall(CLOSE_RANGE, has_input, ~0U, 0); /* before Linux 5.9 this fails, and the program closes them itself */
    syscall(SYS_execve, launch->spawn->program, launch->arguments, launch->spawn->environment.items);
    launch->error = errno;
    return 127;
}

/* Exec resets a process's exit signal to SIGCHLD. So the job's child is this one, which never execs, has no exit
 * signal, and leaves the program an orphan. */
BORROWED static int go_between(void *argument) {
    struct launch *launch = argument;
    if (__clone(become_program, launch->stack + STACK_BYTES, CLONE_VM | CLONE_VFORK | SIGCHLD, launch) < 0)
        launch->error = errno;
    return 0;
}

bool wt_spawn_run(const struct wt_spawn *spawn, const char *command, const char *argument, int input) {
    struct launch launch = {.spawn = spawn, .arguments = {"warptape", command, argument, NULL}, .input = input};
    launch.stack = mmap(NULL, 2 * STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (launch.stack == MAP_FAILED) return false;
    const int child = __clone(go_between, launch.stack + 2 * STACK_BYTES, CLONE_VM | CLONE_VFORK, &launch);
    if (child < 0)
        launch.error = errno;
    else
        waitpid(child, NULL, __WCLONE);
    munmap(launch.stack, 2 * STACK_BYTES);
    errno = launch.error;
    return !launch.error;
}
