/* libmicrohttpd is loaded at run time: it is under the LGPL and brings GnuTLS along, which no other command needs. */
#include "view/http.h"

#include <microhttpd.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/library.h"

#define LIBRARY "libmicrohttpd.so.12"

enum { BACKLOG = 64, MAX_CONNECTIONS = 256, IDLE_SECONDS = 60 };

struct functions {
    __typeof__(MHD_start_daemon) *start_daemon;
    __typeof__(MHD_stop_daemon) *stop_daemon;
    __typeof__(MHD_lookup_connection_value) *lookup_connection_value;
    __typeof__(MHD_create_response_from_buffer) *create_response_from_buffer;
    __typeof__(MHD_add_response_header) *add_response_header;
    __typeof__(MHD_queue_response) *queue_response;
    __typeof__(MHD_destroy_response) *destroy_response;
};

#define IMPORT(name)                                                                                                   \
    { "MHD_" #name, offsetof(struct functions, name), false }

static const struct wt_import imports[] = {
    IMPORT(start_daemon),
    IMPORT(stop_daemon),
    IMPORT(lookup_connection_value),
    IMPORT(create_response_from_buffer),
    IMPORT(add_response_header),
    IMPORT(queue_response),
    IMPORT(destroy_response),
};

struct wt_http {
    struct functions mhd;
    struct MHD_Daemon *daemon;
    wt_http_handler *handle;
    void *context;
};

struct exchange {
    const struct functions *mhd;
    struct MHD_Connection *connection;
};

static const char *parameter(void *context, const char *name) {
    const struct exchange *exchange = context;
    return exchange->mhd->lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, name);
}

#if MHD_VERSION >= 0x00097002
typedef enum MHD_Result result;
#else
typedef int result;
#endif

static result respond(void *context, struct MHD_Connection *connection, const char *path, const char *method,
                      const char *version WT_UNUSED, const char *upload WT_UNUSED, size_t *upload_size, void **state) {
    const struct wt_http *http = context;
    const struct functions *mhd = &http->mhd;
    /* An answer at the first call, which has only the headers, would close the connection. */
    if (!*state || *upload_size) {
        *state = context;
        *upload_size = 0;
        return MHD_YES;
    }
    const struct wt_http_request request = {method, path,
                                            mhd->lookup_connection_value(connection, MHD_HEADER_KIND, "Host"),
                                            parameter, &(struct exchange){mhd, connection}};
    struct wt_http_response response = {0};
    http->handle(http->context, &request, &response);
    struct MHD_Response *made =
        response.body ? mhd->create_response_from_buffer(response.size, response.body, MHD_RESPMEM_MUST_COPY) : NULL;
    free(response.body);
    if (!made) return MHD_NO;
    bool whole = true;
    for (size_t i = 0; i < WT_MAX_HEADERS && response.headers[i][0]; i++)
        whole &= mhd->add_response_header(made, response.headers[i][0], response.headers[i][1]) == MHD_YES;
    const result queued = whole ? mhd->queue_response(connection, response.status, made) : MHD_NO;
    mhd->destroy_response(made);
    return queued;
}

static struct wt_error *load(struct functions *mhd) {
    void *library = dlopen(LIBRARY, RTLD_NOW);
    char path[PATH_MAX];
    const char *conda = getenv("CONDA_PREFIX");
    if (!library && conda && wt_path(path, "%s/lib/" LIBRARY, conda)) library = dlopen(path, RTLD_NOW);
    if (library && !wt_library_import(library, imports, WT_COUNT(imports), mhd)) return NULL;
    return wt_error_new(WT_ERROR_NOT_FOUND,
                        "the page is served by " LIBRARY ", which cannot be loaded; install libmicrohttpd12 (Debian, "
                        "Ubuntu) or libmicrohttpd (Fedora, RHEL, conda-forge), or use `warptape report --html`");
}

static struct wt_error *listen_on(uint16_t *port, int *listener) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(*port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, BACKLOG) == 0 &&
        getsockname(fd, (struct sockaddr *)&address, &size) == 0) {
        *port = ntohs(address.sin_port);
        *listener = fd;
        return NULL;
    }
    struct wt_error *error =
        *port ? wt_error_system("leave --port out to get a free one; 127.0.0.1:%u cannot be used", *port)
              : wt_error_system("no port of 127.0.0.1 can be used");
    if (fd >= 0) close(fd);
    return error;
}

struct wt_error *wt_http_start(uint16_t *port, wt_http_handler *handle, void *context, struct wt_http **started) {
    struct wt_http *http = malloc(sizeof *http);
    if (!http) return wt_error_no_memory();
    *http = (struct wt_http){.handle = handle, .context = context};
    int listener = -1;
    struct wt_error *error = load(&http->mhd);
    if (!error) error = listen_on(port, &listener);
    if (!error)
        http->daemon = http->mhd.start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, respond, http,
                                              MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT,
                                              (unsigned)MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
                                              (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    if (!error && !http->daemon) error = wt_error_system("the server cannot start");
    if (error)
        free(http);
    else
        *started = http;
    return error;
}

void wt_http_stop(struct wt_http *http) {
    if (!http) return;
    http->mhd.stop_daemon(http->daemon);
    free(http);
}
