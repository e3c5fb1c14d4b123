/* Commands for threads, processes, signals, the guest profiler, and talking to the test. */
#include "play.h"

#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kill_timer.h"
#include "quiet_fork.h"

enum { MAX_THREADS = 32, MAX_WORDS = 256, MAX_DESCRIPTOR = 1024 };

struct thread {
    pthread_t handle;
    struct player player;
    struct words block;
};

static _Thread_local struct thread *threads[MAX_THREADS];
static _Thread_local size_t thread_count;
static void *guest;

static void run_repeat(struct player *player, const struct step *step) {
    for (uint64_t left = play_number(step->argument[0]); left; left--) play_block(player, step->block);
}

static void run_try(struct player *player, const struct step *step) {
    bool before = play_tolerant;
    play_tolerant = true;
    play_block(player, step->block);
    play_tolerant = before;
}

static void run_sleep(struct player *player, const struct step *step) {
    poll(NULL, 0, (int)play_number(step->argument[0]));
}

static void *play_thread(void *argument) {
    struct thread *thread = argument;
    play_block(&thread->player, thread->block);
    return NULL;
}

static void run_thread(struct player *player, const struct step *step) {
    struct thread *thread = thread_count < MAX_THREADS ? malloc(sizeof *thread) : NULL;
    if (!thread) play_fail("thread", "too many");
    *thread = (struct thread){.player = *player, .block = step->block};
    thread->player.bound = false;
    threads[thread_count++] = thread;
    if (pthread_create(&thread->handle, NULL, play_thread, thread) != 0) play_fail("thread", "cannot start");
}

static void run_end_thread(struct player *player, const struct step *step) {
    (void)player, (void)step;
    pthread_exit(NULL);
}

static void run_cancel(struct player *player, const struct step *step) {
    (void)player, (void)step;
    pthread_cancel(pthread_self());
}

static void run_join(struct player *player, const struct step *step) {
    while (thread_count) {
        struct thread *thread = threads[--thread_count];
        pthread_join(thread->handle, NULL);
        free(thread);
    }
    for (int status; wait(&status) > 0;)
        if (status) play_fail("join", "a child failed");
}

static void run_fork(struct player *player, const struct step *step) {
    pid_t child = quiet_fork();
    if (child < 0) play_fail("fork", strerror(errno));
    if (child) return;
    thread_count = 0;
    play_block(player, step->block);
    exit(0);
}

static void run_exec(struct player *player, const struct step *step) {
    char *words[MAX_WORDS] = {program_invocation_name};
    size_t count = (size_t)(step->block.end - step->block.begin);
    if (count + 2 > MAX_WORDS) play_fail("exec", "too many words");
    memcpy(words + 1, step->block.begin, count * sizeof *words);
    execv(words[0], words);
    play_fail("exec", strerror(errno));
}

static void run_setenv(struct player *player, const struct step *step) {
    setenv(step->argument[0], step->argument[1], 1);
}

static void run_print(struct player *player, const struct step *step) { puts(step->argument[0]); }

static void run_pid(struct player *player, const struct step *step) { printf("pid %d\n", getpid()); }

static void run_tid(struct player *player, const struct step *step) {
    printf("%s %ld\n", step->argument[0], syscall(SYS_gettid));
}

static void run_wait(struct player *player, const struct step *step) {
#if defined(__SANITIZE_THREAD__)
    /* TSan holds a signal that comes just before a call until that call returns, which a read might never do. */
    while (poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, 100) <= 0) continue;
#endif
    char byte = 0;
    for (ssize_t got = 1; byte != '\n' && (got > 0 || (got < 0 && errno == EINTR));) got = read(0, &byte, 1);
}

static void run_meanwhile(struct player *player, const struct step *step) {
    uint64_t rounds = 0;
    do {
        play_block(player, step->block);
        rounds++;
    } while (poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, (int)play_number(step->argument[0])) <= 0);
    run_wait(player, step);
    printf("rounds %llu\n", (unsigned long long)rounds);
}

static void run_exit(struct player *player, const struct step *step) { exit((int)play_number(step->argument[0])); }

static void run_bare_exit(struct player *player, const struct step *step) {
    syscall(SYS_exit_group, (int)play_number(step->argument[0]));
}

static void run_die(struct player *player, const struct step *step) {
    int number = (int)play_number(step->argument[0]);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(number, SIG_DFL);
    raise(number);
}

static void run_doom(struct player *player, const struct step *step) {
    kill_after_us((int64_t)play_number(step->argument[0]));
}

static void print_signal(int number) {
    int saved = errno;
    char line[] = "signal 00\n";
    line[7] = (char)('0' + number / 10);
    line[8] = (char)('0' + number % 10);
    if (write(1, line, sizeof line - 1) < 0) _exit(99);
    errno = saved;
}

/* Without SA_RESTART, because TSan holds a signal back until the interrupted call returns. */
static void run_catch(struct player *player, const struct step *step) {
    sigaction((int)play_number(step->argument[0]), &(struct sigaction){.sa_handler = print_signal}, NULL);
}

static void run_reuse_descriptors(struct player *player, const struct step *step) {
    for (int descriptor = 3; descriptor < MAX_DESCRIPTOR; descriptor++) close(descriptor);
    for (int descriptor = 3; descriptor < 64; descriptor++) dup2(1, descriptor);
}

static void run_load(struct player *player, const struct step *step) {
    guest = dlopen(step->argument[0], RTLD_NOW);
    if (!guest) play_fail("load", dlerror());
}

static void run_call(struct player *player, const struct step *step) {
    void (*function)(void) = guest ? (void (*)(void))dlsym(guest, step->argument[0]) : NULL;
    if (!function) play_fail("no such function", step->argument[0]);
    function();
}

static void run_delegate(struct player *player, const struct step *step) {
    int (*entry)(int, char **) = guest ? (int (*)(int, char **))dlsym(guest, "main") : NULL;
    if (!entry) play_fail("delegate", "libplay.so is not loaded");
    entry((int)(step->block.end - step->block.begin) + 1, step->block.begin - 1);
}

const struct command process_commands[] = {
    {"repeat", 1, TAKES_BLOCK, run_repeat},                 /* TIMES */
    {"try", 0, TAKES_BLOCK, run_try},                       /* a call that fails in it prints `error CODE` */
    {"sleep", 1, PLAIN, run_sleep},                         /* MILLISECONDS */
    {"thread", 0, TAKES_BLOCK, run_thread},                 /* plays the block on a new thread */
    {"fork", 0, TAKES_BLOCK, run_fork},                     /* plays it in a child, which then calls exit */
    {"exec", 0, TAKES_BLOCK, run_exec},                     /* replaces the program with one that plays it */
    {"join", 0, PLAIN, run_join},                           /* waits for this thread's threads, and for every child */
    {"end_thread", 0, PLAIN, run_end_thread},               /* pthread_exit */
    {"cancel", 0, PLAIN, run_cancel},                       /* this thread, at its next cancellation point */
    {"setenv", 2, PLAIN, run_setenv},                       /* NAME VALUE */
    {"print", 1, PLAIN, run_print},                         /* TEXT */
    {"pid", 0, PLAIN, run_pid},                             /* prints it */
    {"tid", 1, PLAIN, run_tid},                             /* WORD: prints the word and the thread's id */
    {"wait", 0, PLAIN, run_wait},                           /* for a line on stdin, or its end */
    {"meanwhile", 1, TAKES_BLOCK, run_meanwhile},           /* MILLISECONDS: waits, playing the block that often */
    {"exit", 1, PLAIN, run_exit},                           /* STATUS */
    {"_exit", 1, PLAIN, run_bare_exit},                     /* STATUS */
    {"die", 1, PLAIN, run_die},                             /* SIGNAL: ends by it */
    {"doom", 1, PLAIN, run_doom},                           /* MICROSECONDS: goes on until SIGKILL ends it then */
    {"catch", 1, PLAIN, run_catch},                         /* SIGNAL: prints a line each time it arrives */
    {"reuse_descriptors", 0, PLAIN, run_reuse_descriptors}, /* closes all above 2, and reopens some as stdout */
    {"load", 1, PLAIN, run_load},                           /* LIBRARY */
    {"call", 1, PLAIN, run_call},                           /* FUNCTION of that library */
    {"delegate", 0, TAKES_BLOCK, run_delegate},             /* that library, which is libplay.so, plays the block */
    {0},
};
