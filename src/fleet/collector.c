#include "fleet/collector.h"

#include <errno.h>
#include <event2/listener.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "fleet/exchange.h"
#include "fleet/head.h"
#include "fleet/store.h"

enum { BACKLOG = 512, IDLE_SECONDS = 60, SPARE_DESCRIPTORS = 128 };
/* Writers mostly wait for the disk, which commits all that are waiting at once. */
enum { WRITERS = 16, READERS = 3 };
/* A collector that was killed a moment ago may still be in its last write. */
#define LOCK_PATIENCE_NS (500 * WT_MS)

struct wt_collector {
    struct wt_dispatcher dispatcher;
    struct event_base *loop;
    struct evhttp *server;
    int lock_fd;
    char url[NI_MAXHOST + 32];
};

static struct wt_error *take_directory(struct wt_collector *collector, const char *data) {
    char path[PATH_MAX];
    if (!wt_path(path, "%s/runs", data) || !wt_make_directories(path) || !wt_path(path, "%s/streams", data) ||
        !wt_make_directories(path) || !wt_path(path, "%s/lock", data) ||
        (collector->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666)) < 0 || !wt_sync_path(data))
        return wt_error_system("cannot keep data in %s", data);
    /* It may be new itself. A parent that cannot be read is not where it was made. */
    if (wt_path(path, "%s/..", data) && !wt_sync_path(path) && errno == EIO)
        return wt_error_system("cannot keep data in %s", data);
    const uint64_t deadline_ns = wt_monotonic_ns() + LOCK_PATIENCE_NS;
    while (flock(collector->lock_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if (wt_monotonic_ns() > deadline_ns)
            return wt_error_new(WT_ERROR_STATE, "another collector is serving %s; give each its own directory", data);
        wt_sleep_ns(10 * WT_MS);
    }
    return NULL;
}

static bool is_loopback(const struct sockaddr *address) {
    if (address->sa_family == AF_INET6) return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static struct wt_error *bind_to(struct wt_collector *collector, const struct addrinfo *address,
                                const struct wt_collector_options *options) {
    struct evconnlistener *listener = evconnlistener_new_bind(
        collector->loop, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE, BACKLOG,
        address->ai_addr, (int)address->ai_addrlen);
    if (!listener)
        return wt_error_new(WT_ERROR_SYSTEM, "cannot listen on port %" PRIu64 " of %s: %m; see --port and --listen",
                            options->port, options->address);
    if (!evhttp_bind_listener(collector->server, listener)) {
        evconnlistener_free(listener);
        return wt_error_no_memory();
    }
    collector->dispatcher.connections.listener = listener;
    const int fd = evconnlistener_get_fd(listener);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST], port[8];
    if (getsockname(fd, (struct sockaddr *)&bound, &size) != 0 ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return wt_error_system("cannot tell which port was taken");
    snprintf(collector->url, sizeof collector->url, strchr(host, ':') ? "http://[%s]:%s" : "http://%s:%s", host, port);
    return NULL;
}

static struct wt_error *listen_on(struct wt_collector *collector, const struct wt_collector_options *options) {
    char port[8];
    snprintf(port, sizeof port, "%" PRIu64, options->port);
    struct addrinfo *found;
    const int failure = getaddrinfo(options->address, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure)
        return wt_error_new(WT_ERROR_USAGE, "--listen needs an address of this host, not '%s': %s", options->address,
                            gai_strerror(failure));
    struct wt_error *error =
        is_loopback(found->ai_addr) || collector->dispatcher.keys.known.count
            ? bind_to(collector, found, options)
            : wt_error_new(WT_ERROR_USAGE,
                           "other hosts can reach %s, so it needs API keys, and %s holds none; make them with "
                           "`warptape serve %s --new-key write` and `--new-key read`",
                           options->address, options->keys, options->site.data);
    freeaddrinfo(found);
    return error;
}

/* Without a descriptor to accept with, the loop would spin. */
static uint64_t afford_connections(uint64_t wanted) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return wanted;
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    const uint64_t most = limit.rlim_cur - wt_min(WT_MAX_REFUSED + BACKLOG + SPARE_DESCRIPTORS, limit.rlim_cur / 2);
    if (most < wanted)
        fprintf(stderr, "warptape: the limit on open files allows %" PRIu64 " connections; raise it with ulimit -n\n",
                most);
    return wt_min(wanted, most);
}

static struct wt_error *start_server(struct wt_collector *collector, const struct wt_collector_options *options) {
    struct wt_dispatcher *dispatcher = &collector->dispatcher;
    if (!(collector->loop = event_base_new()) || !(collector->server = evhttp_new(collector->loop)) ||
        !(dispatcher->writers = wt_workers_start(collector->loop, WRITERS, wt_exchange_work, wt_exchange_finish)) ||
        !(dispatcher->readers = wt_workers_start(collector->loop, READERS, wt_exchange_work, wt_exchange_finish)))
        return wt_error_system("the server cannot start");
    evhttp_set_timeout(collector->server, IDLE_SECONDS);
    evhttp_set_max_headers_size(collector->server, WT_HEAD_BYTES);
    evhttp_set_max_body_size(collector->server, (ev_ssize_t)options->site.max_body_bytes);
    evhttp_set_flags(collector->server, EVHTTP_SERVER_LINGERING_CLOSE); /* so that a client can read its 413 */
    evhttp_set_gencb(collector->server, wt_exchange_begin, dispatcher);
    dispatcher->connections.max_count = afford_connections(options->site.max_connections);
    dispatcher->connections.max_bytes = options->max_buffered_bytes;
    dispatcher->connections.free_turns = WRITERS;
    dispatcher->connections.rights_of = wt_exchange_rights;
    dispatcher->connections.context = dispatcher;
    wt_connections_attach(&dispatcher->connections, collector->server);
    return listen_on(collector, options);
}

static struct wt_error *start_service(struct wt_dispatcher *dispatcher, const struct wt_service *service) {
    if (!WT_RESERVE(&dispatcher->services, dispatcher->services.count + 1)) return wt_error_no_memory();
    void *context = NULL;
    struct wt_error *error = service->start ? service->start(dispatcher->site, &context) : NULL;
    if (!error)
        dispatcher->services.items[dispatcher->services.count++] = (struct wt_started_service){service, context};
    return error;
}

struct wt_error *wt_collector_open(const struct wt_collector_options *options, struct wt_collector **opened) {
    struct wt_collector *collector = calloc(1, sizeof *collector);
    if (!collector) return wt_error_no_memory();
    struct wt_dispatcher *dispatcher = &collector->dispatcher;
    collector->lock_fd = -1;
    dispatcher->site = &options->site;
    wt_path(dispatcher->keys.path, "%s", options->keys);
    struct wt_error *error = take_directory(collector, options->site.data);
    if (!error) error = wt_keys_refresh(&dispatcher->keys);
    if (!error) error = start_server(collector, options);
    for (const struct wt_service *const *service = options->services; !error && *service; service++)
        error = start_service(dispatcher, *service);
    if (error)
        wt_collector_close(collector);
    else
        *opened = collector;
    return error;
}

const char *wt_collector_url(const struct wt_collector *collector) { return collector->url; }

static void leave_loop(evutil_socket_t fd WT_UNUSED, short events WT_UNUSED, void *loop) {
    event_base_loopexit(loop, NULL);
}

struct wt_error *wt_collector_run(struct wt_collector *collector, int stop_fd) {
    return event_base_once(collector->loop, stop_fd, EV_READ, leave_loop, collector->loop, NULL) == 0 &&
                   event_base_dispatch(collector->loop) == 0
               ? NULL
               : wt_error_system("the server has failed");
}

void wt_collector_close(struct wt_collector *collector) {
    if (!collector) return;
    struct wt_dispatcher *dispatcher = &collector->dispatcher;
    wt_workers_stop(dispatcher->writers);
    wt_workers_stop(dispatcher->readers);
    dispatcher->connections.listener = NULL;
    if (collector->server) evhttp_free(collector->server);
    if (collector->loop) event_base_free(collector->loop);
    for (size_t i = dispatcher->services.count; i-- > 0;) {
        const struct wt_started_service *started = &dispatcher->services.items[i];
        if (started->service->stop) started->service->stop(started->context);
    }
    if (collector->lock_fd >= 0) close(collector->lock_fd);
    wt_map_deinit(&dispatcher->connections.by_channel);
    free(dispatcher->services.items);
    free(dispatcher->keys.known.items);
    free(collector);
}
