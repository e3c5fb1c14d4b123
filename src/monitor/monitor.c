#include "monitor/monitor.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sums.h"
#include "monitor/screen.h"
#include "render/words.h"
#include "sources/host/usage.h"
#include "view/http.h"

#define STARTING_POLL_NS (10 * WT_MS)
#define REDRAW_NS (200 * WT_MS)
/* Activity is measured between two samples. */
#define ONCE_INTERVAL_NS (250 * WT_MS)
#define HEALTHY_NS (30 * WT_SECOND)
enum { OK = 200, NOT_FOUND = 404, NOT_ALLOWED = 405, UNAVAILABLE = 503, MAX_EVENTS_TOLD = 16, ONCE_SAMPLES = 3 };

struct monitor {
    const struct wt_monitor_options *options;
    struct wt_gpus *gpus;
    struct wt_monitor_tape *tape;
    struct wt_http *http;
    uint16_t port;
    struct wt_screen screen;
    _Atomic uint64_t turned_ns; /* when the loop last did */

    pthread_mutex_t lock; /* guards the rest, for the server's thread */
    struct wt_host_state host;
};

static void tell(void *context, const char *message) { wt_screen_tell(&((struct monitor *)context)->screen, message); }

/* ---- Pictures ---- */

static struct wt_picture *take_picture(struct monitor *monitor) {
    struct wt_picture *picture = malloc(sizeof *picture);
    if (!picture) return NULL;
    pthread_mutex_lock(&monitor->lock);
    picture->host = monitor->host;
    pthread_mutex_unlock(&monitor->lock);
    wt_gpus_copy(monitor->gpus, &picture->gpus);
    picture->jobs = (struct wt_jobs){0};
    wt_jobs_find(&picture->jobs, &monitor->options->jobs, &picture->gpus);
    return picture;
}

static void free_picture(struct wt_picture *picture) {
    if (picture) free(picture->jobs.pulses.items);
    free(picture);
}

static unsigned answer(struct monitor *monitor, const struct wt_http_request *request, FILE *out) {
    if (!request->reads) return NOT_ALLOWED;
    if (strcmp(request->path, "/healthz") == 0) {
        const bool healthy = wt_monotonic_ns() < monitor->turned_ns + HEALTHY_NS;
        fputs(healthy ? "ok\n" : "the monitor is stuck, perhaps on its tape's disk\n", out);
        return healthy ? OK : UNAVAILABLE;
    }
    if (strcmp(request->path, "/metrics") != 0) {
        fputs("warptape monitor serves /metrics and /healthz\n", out);
        return strcmp(request->path, "/") == 0 ? OK : NOT_FOUND;
    }
    struct wt_picture *picture = take_picture(monitor);
    if (!picture) return UNAVAILABLE;
    wt_show_metrics(out, picture);
    free_picture(picture);
    return OK;
}

static void serve(void *monitor, const struct wt_http_request *request, struct wt_http_response *response) {
    *response = (struct wt_http_response){.headers = {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}};
    FILE *out = open_memstream(&response->body, &response->size);
    if (!out) return;
    response->status = answer(monitor, request, out);
    const bool failed = ferror(out);
    if (fclose(out) != 0 || failed) response->status = UNAVAILABLE;
}

/* ---- The loop ---- */

static struct wt_host_sample sample_host(struct monitor *monitor) {
    const struct wt_host_sample now = wt_host_usage((uint64_t)getpid()), before = monitor->host.sample;
    const bool compares = before.time_ns && now.host_total_ns != WT_ABSENT &&
                          before.host_total_ns < now.host_total_ns && before.host_busy_ns <= now.host_busy_ns;
    struct sysinfo host;
    pthread_mutex_lock(&monitor->lock);
    monitor->host.sample = now;
    monitor->host.memory_bytes = sysinfo(&host) == 0 ? (uint64_t)host.totalram * host.mem_unit : WT_ABSENT;
    if (compares)
        monitor->host.cpu_percent =
            wt_ratio(now.host_busy_ns - before.host_busy_ns, now.host_total_ns - before.host_total_ns, 100);
    pthread_mutex_unlock(&monitor->lock);
    return now;
}

static void tell_news(struct monitor *monitor, const struct wt_builder *rows) {
    const struct wt_note *notes;
    for (size_t i = 0, count = WT_ROWS(rows, WT_KIND_NOTE, &notes); i < count; i++)
        tell(monitor, wt_dictionary_string(&rows->dictionary, notes[i].message));
    const struct wt_gpu_event *events;
    const size_t count = WT_ROWS(rows, WT_KIND_GPU_EVENT, &events);
    for (size_t i = 0; i < wt_min(count, MAX_EVENTS_TOLD); i++) tell(monitor, wt_gpu_event_sentence(&events[i]).text);
    if (count > MAX_EVENTS_TOLD) tell(monitor, wt_format_counted(count - MAX_EVENTS_TOLD, "more event").text);
}

/* Takes over the rows. */
static void pass_on(struct monitor *monitor, struct wt_builder *rows) {
    tell_news(monitor, rows);
    const uint64_t tape_up = monitor->tape ? wt_monitor_tape_add(monitor->tape, rows) : WT_ABSENT;
    wt_builder_deinit(rows);
    pthread_mutex_lock(&monitor->lock);
    monitor->host.tape_up = tape_up;
    pthread_mutex_unlock(&monitor->lock);
}

static void gather(struct monitor *monitor, bool with_host) {
    struct wt_builder rows;
    wt_gpus_take(monitor->gpus, &rows);
    if (with_host) {
        const struct wt_host_sample sample = sample_host(monitor);
        wt_builder_add(&rows, WT_KIND_HOST_SAMPLE, &sample);
    }
    pass_on(monitor, &rows);
}

static void draw(struct monitor *monitor) {
    struct wt_picture *picture = take_picture(monitor);
    if (picture) wt_screen_draw(&monitor->screen, picture);
    free_picture(picture);
}

/* Signals are taken here, and blocked everywhere. A terminal's are only of use to the live view. */
static sigset_t signals_of(const struct wt_monitor_options *options) {
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction hangup;
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < WT_COUNT(endings); i++) sigaddset(&signals, endings[i]);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN) sigdelset(&signals, SIGHUP); /* nohup */
    if (options->live) sigaddset(&signals, SIGWINCH);
    if (options->live) sigaddset(&signals, SIGTSTP);
    return signals;
}

/* False if it is time to end. */
static bool wait_until(struct monitor *monitor, uint64_t wake_ns) {
    const sigset_t signals = signals_of(monitor->options);
    for (;;) {
        const uint64_t now_ns = wt_monotonic_ns();
        monitor->turned_ns = now_ns;
        const struct timespec span = wt_timespec(wake_ns - wt_min(wake_ns, now_ns));
        const int number = sigtimedwait(&signals, NULL, &span);
        if (number == SIGTSTP) {
            wt_screen_leave(&monitor->screen);
            raise(SIGSTOP);
        }
        if (number == SIGTSTP || number == SIGWINCH)
            draw(monitor);
        else if (number > 0 || errno == EAGAIN)
            return number < 0;
    }
}

static void announce(struct monitor *monitor) {
    const struct wt_monitor_options *options = monitor->options;
    char message[PATH_MAX + 64];
    if (monitor->tape) {
        snprintf(message, sizeof message, "the tape is in %s", options->tape.output);
        tell(monitor, message);
    }
    if (!monitor->http) return;
    const bool brackets = strchr(options->address, ':');
    snprintf(message, sizeof message, "metrics are at http://%s%s%s:%u/metrics", brackets ? "[" : "", options->address,
             brackets ? "]" : "", monitor->port);
    tell(monitor, message);
}

static void follow(struct monitor *monitor) {
    const struct wt_monitor_options *options = monitor->options;
    const uint64_t interval_ns = options->gpus.interval_ns, turn_ns = wt_min(interval_ns, WT_SECOND);
    const uint64_t end_ns = options->duration_ns ? wt_monotonic_ns() + options->duration_ns : UINT64_MAX;
    while (!wt_gpus_have_answered(monitor->gpus, 1))
        if (!wait_until(monitor, wt_monotonic_ns() + STARTING_POLL_NS)) return;
    gather(monitor, true);
    announce(monitor);
    for (uint64_t sampled = wt_monotonic_ns() / interval_ns, drawn_ns = 0;;) {
        uint64_t now_ns = wt_monotonic_ns();
        if (options->live && now_ns - drawn_ns >= REDRAW_NS) {
            draw(monitor);
            drawn_ns = now_ns;
        }
        /* A little after the GPUs' threads, which wake at multiples of the interval. */
        const uint64_t wake_ns = wt_round_up(now_ns + 1, turn_ns) + turn_ns / 10;
        if (!wait_until(monitor, wt_min(wake_ns, end_ns)) || (now_ns = wt_monotonic_ns()) >= end_ns) return;
        gather(monitor, now_ns / interval_ns != sampled);
        sampled = now_ns / interval_ns;
    }
}

/* ---- Beginning and ending ---- */

static struct wt_error *begin(struct monitor *monitor, const struct wt_monitor_options *options,
                              const struct wt_gpus_options *gpus) {
    *monitor = (struct monitor){.options = options,
                                .screen = {.live = options->live, .color = options->color},
                                .turned_ns = wt_monotonic_ns(),
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .host = {.cpu_percent = WT_ABSENT, .tape_up = WT_ABSENT}};
    sample_host(monitor);
    return wt_gpus_start(gpus, &monitor->gpus);
}

static struct wt_error *start_server(struct monitor *monitor) {
    const struct wt_monitor_options *options = monitor->options;
    monitor->port = options->port;
    struct wt_error *error = wt_http_start_at(options->address, &monitor->port, serve, monitor, &monitor->http);
    if (!error || options->needs_port) return error;
    char message[512];
    snprintf(message, sizeof message, "no metrics are served: %s", error->message);
    tell(monitor, message);
    wt_error_free(error);
    return NULL;
}

/* A library that a thread is stuck in may hang in its destructors too. */
static struct wt_error *end(struct monitor *monitor, struct wt_error *error) {
    struct wt_builder rows;
    wt_screen_leave(&monitor->screen);
    monitor->screen.live = false;
    wt_http_stop(monitor->http);
    const bool stopped = wt_gpus_stop(monitor->gpus, &rows);
    pass_on(monitor, &rows);
    wt_monitor_tape_close(monitor->tape);
    struct wt_error *unsent = wt_monitor_logs_end(monitor->options->tape.logs);
    if (unsent) tell(monitor, unsent->message);
    wt_error_free(unsent);
    if (stopped) return error;
    if (error) tell(monitor, error->message);
    _exit(error ? EXIT_FAILURE : EXIT_SUCCESS);
}

struct wt_error *wt_monitor_run(const struct wt_monitor_options *options) {
    static struct monitor monitor;
    const sigset_t signals = signals_of(options);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct wt_error *error = begin(&monitor, options, &options->gpus);
    if (error) return error;
    if (options->address) error = start_server(&monitor);
    if (!error && options->tape.output) error = wt_monitor_tape_open(&options->tape, tell, &monitor, &monitor.tape);
    if (!error) follow(&monitor);
    return end(&monitor, error);
}

static struct wt_error *print(const struct wt_picture *picture, size_t width, bool color) {
    struct wt_sheet sheet = {.out = stdout, .width = width, .top = SIZE_MAX, .color = color};
    if (width)
        wt_show_page(&sheet, picture);
    else
        wt_show_metrics(stdout, picture);
    wt_sheet_deinit(&sheet);
    struct wt_error *error = sheet.failed ? wt_error_no_memory() : wt_output_finish(stdout);
    for (size_t i = 0; i < picture->gpus.count; i++)
        if (wt_gpu_is_up(&picture->gpus.items[i])) return error;
    return error ? error : wt_error_new(WT_ERROR_SYSTEM, "no GPU answered; `warptape doctor` checks the driver");
}

struct wt_error *wt_monitor_once(const struct wt_monitor_options *options, size_t width) {
    static struct monitor monitor;
    struct wt_gpus_options gpus = options->gpus;
    gpus.interval_ns = ONCE_INTERVAL_NS;
    gpus.brief = true;
    struct wt_error *error = begin(&monitor, options, &gpus);
    if (error) return error;
    /* The second sample may come at once after the first. */
    while (!wt_gpus_have_answered(monitor.gpus, ONCE_SAMPLES)) wt_sleep_ns(STARTING_POLL_NS);
    gather(&monitor, true);
    struct wt_picture *picture = take_picture(&monitor);
    error = picture ? print(picture, width, options->color) : wt_error_no_memory();
    free_picture(picture);
    return end(&monitor, error);
}
