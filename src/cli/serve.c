/* `warptape serve`: runs a collector until it is told to stop, or makes a key for one. */
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/arguments.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/units.h"
#include "binary/source_text.h"
#include "cli/address.h"
#include "cli/commands.h"
#include "fleet/collector.h"
#include "fleet/configs.h"
#include "fleet/gpufl_service.h"
#include "fleet/keys.h"
#include "warehouse/clickhouse.h"
#include "warehouse/keeper.h"

#define SHORTEST_AGE_NS (3600 * WT_SECOND)
#define SMALLEST_BODY_BYTES (4 * WT_KIB)

static const struct wt_service *const services[] = {
    &wt_service_tapes, &wt_service_runs,   &wt_service_viewer,  &wt_service_configs,
    &wt_service_gpufl, &wt_service_expiry, &wt_service_rollups, NULL,
};

struct options {
    struct wt_collector_options collector;
    const char *new_key;
    bool help;
};

#define FIELD(member) offsetof(struct options, member)
#define SITE(member) FIELD(collector.site.member)

static const struct wt_argument flags[] = {
    {"--listen", "ADDRESS", &wt_value_text, FIELD(collector.address),
     "HOST or HOST:PORT; any but loopback needs keys (127.0.0.1)"},
    {"--port", "N", &wt_value_number, FIELD(collector.port), "0 takes a free one (8470)"},
    {"--new-key", "KIND", &wt_value_text, FIELD(new_key), "print a new `read` or `write` key, and end"},
    {"--keys", "FILE", &wt_value_text, FIELD(collector.keys), "holds the keys' hashes (DIRECTORY/keys)"},
    {"--max-age", "DURATION", &wt_value_duration, SITE(max_age_ns), "delete segments this long after they came"},
    {"--min-free", "SIZE", &wt_value_size, SITE(min_free_bytes), "disk space to leave (1GiB, or 5% if less)"},
    {"--max-body", "SIZE", &wt_value_size, SITE(max_body_bytes), "of a request (32MiB)"},
    {"--max-unpacked", "SIZE", &wt_value_size, SITE(max_unpacked_bytes), "of a compressed body (128MiB)"},
    {"--max-buffered", "SIZE", &wt_value_size, FIELD(collector.max_buffered_bytes), "of all requests at once (128MiB)"},
    {"--max-connections", "N", &wt_value_count, SITE(max_connections), "open at once (4096)"},
    {"--clickhouse", "URL", &wt_value_clickhouse, SITE(clickhouse),
     "also write rollups there (" WT_CLICKHOUSE_VARIABLE ")"},
    {"--retention", "DURATION", &wt_value_duration, SITE(retention_ns), "of rollups, here and there; 0 for ever (90d)"},
    {"--help", "", NULL, FIELD(help), "this text"},
};

static void print_help(void) {
    puts("Usage: warptape serve [options] [DIRECTORY]\n\n"
         "Receives tapes, keeps one recording for each job in DIRECTORY/runs, lists them,\n"
         "and opens each in the viewer. DIRECTORY is by default warptape-data.\n");
    wt_arguments_help(stdout, flags, WT_COUNT(flags));
    puts("\nExamples:\n"
         "  warptape serve data\n"
         "  warptape push run http://127.0.0.1:8470\n\n"
         "  warptape serve data --new-key write > write.key\n"
         "  warptape serve data --new-key read > read.key\n"
         "  warptape serve data --listen 0.0.0.0");
}

static struct wt_error *make_key(const struct wt_collector_options *options, const char *kind) {
    const bool reads = strcmp(kind, "read") == 0;
    if (!reads && strcmp(kind, "write") != 0)
        return wt_error_new(WT_ERROR_USAGE, "--new-key needs `read` or `write`; the key itself is made for you");
    char key[WT_KEY_BYTES], folder[PATH_MAX];
    wt_path(folder, "%s", options->keys);
    wt_path_parent(folder);
    if (!wt_make_directories(folder)) return wt_error_system("cannot write to %s", folder);
    struct wt_error *error = wt_keys_add(options->keys, reads ? WT_ACCESS_READ : WT_ACCESS_WRITE, key);
    if (error) return error;
    if (puts(key) < 0 || fflush(stdout) != 0) return wt_error_system("cannot print the key");
    fprintf(stderr, "warptape: keep this key now, as %s holds only its hash\n", options->keys);
    return NULL;
}

static struct wt_error *check(const struct wt_collector_options *options) {
    if (options->port > UINT16_MAX) return wt_error_new(WT_ERROR_USAGE, "--port is at most 65535");
    if (options->site.max_age_ns && options->site.max_age_ns < SHORTEST_AGE_NS)
        return wt_error_new(WT_ERROR_USAGE, "--max-age is at least 1h, which leaves time for rollups");
    if (options->site.max_body_bytes < SMALLEST_BODY_BYTES)
        return wt_error_new(WT_ERROR_USAGE, "--max-body is at least %s", wt_format_bytes(SMALLEST_BODY_BYTES).text);
    if (options->max_buffered_bytes / 2 < options->site.max_body_bytes)
        return wt_error_new(WT_ERROR_USAGE, "--max-buffered must be at least twice --max-body, which is %s",
                            wt_format_bytes(options->site.max_body_bytes).text);
    return NULL;
}

static struct wt_error *serve(const struct wt_collector_options *options) {
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    const int stop_fd = signalfd(-1, &endings, SFD_CLOEXEC);
    if (stop_fd < 0) return wt_error_system("the server cannot start");
    struct wt_collector *collector = NULL;
    struct wt_error *error = wt_collector_open(options, &collector);
    if (!error) {
        fprintf(stderr, "warptape: collecting into %s until Ctrl-C, at\n", options->site.data);
        puts(wt_collector_url(collector));
        fflush(stdout);
        error = wt_collector_run(collector, stop_fd);
    }
    wt_collector_close(collector);
    close(stop_fd);
    return error;
}

int wt_command_serve(int argc, char **argv) {
    static struct options options = {.collector = {.site = {.max_body_bytes = 32 * WT_MIB,
                                                            .max_connections = 4096,
                                                            .max_unpacked_bytes = 128 * WT_MIB,
                                                            .retention_ns = WT_DEFAULT_RETENTION_NS,
                                                            .min_free_bytes = WT_ABSENT},
                                                   .address = "127.0.0.1",
                                                   .port = 8470,
                                                   .max_buffered_bytes = 128 * WT_MIB,
                                                   .services = services}};
    static char keys[PATH_MAX], host[WT_HOST_BYTES];
    wt_source_forbid_local();
    struct wt_collector_options *collector = &options.collector;
    struct wt_error *error =
        wt_arguments_parse_several(argc, argv, flags, WT_COUNT(flags), &options, &collector->site.data, 1);
    if (!error) error = wt_clickhouse_check_not_meant(collector->site.data);
    if (error) return wt_command_fail(error);
    if (options.help) {
        print_help();
        return 0;
    }
    if (strstr(collector->address, "://") || !wt_address_split(collector->address, host, &collector->port))
        return wt_command_fail(wt_error_new(WT_ERROR_USAGE, "--listen needs HOST, HOST:PORT or [IPv6]:PORT, not '%s'",
                                            wt_argument_echo(collector->address).text));
    collector->address = host;
    if (!collector->site.clickhouse) collector->site.clickhouse = wt_clickhouse_of_environment();
    if (!collector->site.data) collector->site.data = "warptape-data";
    /* A slip in its name must not leave the collector open. */
    if (collector->keys && !options.new_key && access(collector->keys, R_OK) != 0)
        return wt_command_fail(wt_error_system("cannot read %s", collector->keys));
    if (!*collector->site.data || !wt_path(keys, "%s/keys", collector->site.data))
        return wt_command_fail(wt_error_new(WT_ERROR_USAGE, "the data directory's name is empty or too long"));
    if (!collector->keys) collector->keys = keys;
    if (!(error = check(collector))) error = options.new_key ? make_key(collector, options.new_key) : serve(collector);
    return error ? wt_command_fail(error) : 0;
}
