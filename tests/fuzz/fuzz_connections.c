/* A collector from its socket to its routes. The socket is a file in the run's directory, where bytes arrive the moment
 * they are sent. The clock stands, and the workers' tasks run on this thread, so an input always has the same course.
 */
#include <errno.h>
#include <event2/listener.h>
#include <signal.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "fleet/collector.h"
#include "fleet/exchange.h"
#include "fleet/head.h"
#include "standins.h"
#include "targets.h"

enum { CLIENTS = WT_MAX_REFUSED + 16, MAX_STEPS = 64, MAX_SENT_BYTES = 3 * WT_HEAD_BYTES, MAX_TURNS = 4 };

/* The hashes of "secret" and "other". */
static const char keys[] = "write 2bb80d537b1da3e38bd30361aa855686bde0eacd7162fef6a25fe97bf527a25b\n"
                           "read d9298a10d1b0735837dc4bd85dac641b0f3cef27a47e5d53a54f2f3f5b2fcffa\n";
static const struct sockaddr_un address = {AF_UNIX, "socket"};

static struct run {
    struct event_base *loop;
    struct wt_connections *connections;
    WT_ARRAY(struct wt_task *) tasks;
    bool has_keys, holding;
    struct client {
        bool connected, answered;
        int fd;
    } clients[CLIENTS];
} run;

/* ---- In place of the port and the threads ---- */

STANDIN(evconnlistener_new_bind);
struct evconnlistener *__wrap_evconnlistener_new_bind(struct event_base *loop, evconnlistener_cb accept, void *context,
                                                      unsigned flags, int backlog,
                                                      const struct sockaddr *port WT_UNUSED, int size WT_UNUSED) {
    run.loop = loop;
    return __real_evconnlistener_new_bind(loop, accept, context, flags, backlog, (const void *)&address,
                                          sizeof address);
}

STANDIN(wt_workers_start);
struct wt_workers *__wrap_wt_workers_start(struct event_base *loop, size_t count WT_UNUSED,
                                           void (*work)(struct wt_task *task) WT_UNUSED,
                                           void (*finish)(struct wt_task *task) WT_UNUSED) {
    return (struct wt_workers *)loop;
}

STANDIN(wt_workers_submit);
void __wrap_wt_workers_submit(struct wt_workers *workers WT_UNUSED, struct wt_task *task) {
    FUZZ_CHECK(WT_PUSH(&run.tasks, task));
}

STANDIN(wt_workers_stop);
void __wrap_wt_workers_stop(struct wt_workers *workers WT_UNUSED) {
    while (run.tasks.count) wt_exchange_finish(run.tasks.items[--run.tasks.count]);
}

STANDIN(wt_connections_attach);
void __wrap_wt_connections_attach(struct wt_connections *connections, struct evhttp *server) {
    __real_wt_connections_attach(run.connections = connections, server);
}

/* ---- The routes ---- */

static struct wt_error *answer(void *context WT_UNUSED, const struct wt_request *request, struct wt_reply *reply) {
    FUZZ_CHECK(request->size <= request->site->max_body_bytes);
    /* What takes nothing of the buffers is no longer than a head. */
    FUZZ_CHECK(request->size <= WT_HEAD_BYTES + run.connections->bytes);
    const char *code = wt_request_parameter(request, "error");
    if (code && *code >= '0' + WT_ERROR_FORMAT && *code <= '0' + WT_ERROR_UNAVAILABLE)
        return wt_error_new(*code - '0', "%s", request->path);
    fwrite(request->body, 1, request->size, reply->out);
    return NULL;
}

static void check_key(const struct wt_request *request, const char *key) {
    const char *given = wt_request_header(request, "Authorization"), *plain = wt_request_header(request, "X-API-Key");
    if (!run.has_keys)
        FUZZ_CHECK(wt_request_header(request, "Host"));
    else if (!given || strncasecmp(given, "Basic ", 6) != 0)
        FUZZ_CHECK((given && strstr(given, key)) || (plain && strcmp(plain, key) == 0));
}

static struct wt_error *answer_reader(void *context, const struct wt_request *request, struct wt_reply *reply) {
    check_key(request, "other");
    return answer(context, request, reply);
}

static struct wt_error *answer_writer(void *context, const struct wt_request *request, struct wt_reply *reply) {
    check_key(request, "secret");
    FUZZ_CHECK(!wt_request_header(request, "Origin"));
    return answer(context, request, reply);
}

static const struct wt_route routes[] = {{"POST", "/open", WT_ACCESS_OPEN, answer},
                                         {"GET", "/read*", WT_ACCESS_READ, answer_reader},
                                         {"PUT", "/write*", WT_ACCESS_WRITE, answer_writer},
                                         {0}};
static const struct wt_service service = {.routes = routes}, *const services[] = {&service, NULL};

/* ---- The clients ---- */

/* Returns once the collector has nothing left to do. */
static void settle(void) {
    for (;;) {
        FUZZ_CHECK(event_base_loop(run.loop, EVLOOP_NONBLOCK) >= 0);
        const struct wt_connections *all = run.connections;
        FUZZ_CHECK(all->count <= all->max_count && all->bytes <= all->max_bytes);
        FUZZ_CHECK(all->count + all->refused == all->by_channel.count);
        FUZZ_CHECK(all->free_turns <= 0 || TAILQ_EMPTY(&all->waiting));
        if (run.holding || !run.tasks.count) return;
        struct wt_task *task = run.tasks.items[--run.tasks.count];
        wt_exchange_work(task);
        wt_exchange_finish(task);
    }
}

static void dial(struct client *client) {
    if (client->connected) return;
    *client = (struct client){.connected = true, .fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    FUZZ_CHECK(client->fd >= 0);
    FUZZ_CHECK(connect(client->fd, (const void *)&address, sizeof address) == 0 || errno == EAGAIN);
}

static void hang_up(struct client *client) {
    if (client->connected) close(client->fd);
    client->connected = false;
}

/* What does not fit the socket is left out. */
static void send_copies(struct client *client, struct wt_cursor bytes, uint64_t copies) {
    static uint8_t all[MAX_SENT_BYTES];
    const size_t size = wt_min(bytes.left * wt_min(copies, sizeof all), sizeof all);
    for (size_t i = 0; i < size; i++) all[i] = bytes.at[i % bytes.left];
    dial(client);
    send(client->fd, all, size, MSG_NOSIGNAL);
}

static void receive(struct client *client) {
    char block[4096];
    for (ssize_t got; client->connected && (got = recv(client->fd, block, sizeof block, 0)) > 0;
         client->answered = true)
        FUZZ_CHECK(client->answered || (got > 5 && memcmp(block, "HTTP/", 5) == 0));
}

/* False for "stop". */
static bool take_step(struct wt_cursor part) {
    char *line = fuzz_line(&part);
    if (!line) return true;
    const char *verb = fuzz_word(&line);
    const uint64_t number = fuzz_number(&line), copies = fuzz_number(&line);
    struct client *client = &run.clients[number % CLIENTS];
    if (strcmp(verb, "send") == 0) send_copies(client, part, wt_max(copies, 1));
    if (strcmp(verb, "receive") == 0) receive(client);
    if (strcmp(verb, "shut") == 0 && client->connected) shutdown(client->fd, SHUT_WR);
    if (strcmp(verb, "close") == 0) hang_up(client);
    if (strcmp(verb, "wait") == 0) standins.now_ns += wt_min(number, 100000) * WT_MS;
    if (strcmp(verb, "hold") == 0) run.holding = number;
    for (size_t i = 0; strcmp(verb, "crowd") == 0 && i < wt_min(number, CLIENTS); i++) dial(&run.clients[i]);
    settle();
    return strcmp(verb, "stop") != 0;
}

/* Once all have left, nothing is held for them, and the next one is served. */
static void check_recovery(int64_t turns) {
    static const char request[] = "PUT /write HTTP/1.1\r\nHost: localhost\r\nX-API-Key: secret\r\n\r\n";
    static const char expected[] = "HTTP/1.1 200";
    char reply[sizeof expected] = "";
    for (size_t i = 0; i < CLIENTS; i++) {
        receive(&run.clients[i]);
        hang_up(&run.clients[i]);
    }
    run.holding = false;
    settle();
    const struct wt_connections *all = run.connections;
    FUZZ_CHECK(!all->count && !all->refused && !all->bytes && all->free_turns == turns);
    send_copies(run.clients, wt_cursor_over(request, strlen(request)), 1);
    settle();
    FUZZ_CHECK(recv(run.clients->fd, reply, strlen(expected), 0) > 0 && strcmp(reply, expected) == 0);
}

/* The first part is "KEYS CONNECTIONS TURNS BODY_BYTES BUFFERED_BYTES". Each other is a step: "send CLIENT [COPIES]"
 * with its bytes below, "receive CLIENT", "shut CLIENT", "close CLIENT", "crowd CLIENTS", "wait MS", "hold 1" and "hold
 * 0" for the workers, or "stop". */
void fuzz_connections(struct wt_cursor input) {
    char *limits = fuzz_string(fuzz_part(&input));
    struct wt_collector_options options = {{.data = "data"}, "keys", "127.0.0.1", .services = services};
    struct wt_collector *collector = NULL;
    run = (struct run){.has_keys = fuzz_number(&limits)};
    options.site.max_connections = 1 + (fuzz_number(&limits) - 1) % 16;
    const int64_t turns = 1 + (int64_t)((fuzz_number(&limits) - 1) % MAX_TURNS);
    options.site.max_body_bytes = fuzz_number(&limits) % WT_MIB;
    options.max_buffered_bytes = WT_KIB + (fuzz_number(&limits) - WT_KIB) % WT_MIB;
    if (run.has_keys) fuzz_write("keys", keys, strlen(keys));
    signal(SIGPIPE, SIG_IGN);
    standins.now_ns = WT_SECOND;
    fuzz_must(wt_collector_open(&options, &collector));
    run.connections->free_turns = turns;

    bool serving = true;
    for (unsigned i = 0; serving && i < MAX_STEPS && input.left; i++) serving = take_step(fuzz_part(&input));
    if (serving) check_recovery(turns);
    wt_collector_close(collector);
    for (size_t i = 0; i < CLIENTS; i++) hang_up(&run.clients[i]);
    free(run.tasks.items);
}
