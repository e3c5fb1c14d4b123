/* scope_loop OUTPUT BURSTS LENGTH: times the C API's scope, and prints the same JSON as scope_loop.py. */
#include <stdio.h>
#include <stdlib.h>

#include <warptape/record.h>

#include "base/clock.h"

static void check(struct wt_error *error) {
    if (!error) return;
    fprintf(stderr, "scope_loop: %s\n", error->message);
    exit(1);
}

static void time_bursts(const char *state, long bursts, long length) {
    printf("{\"statement\": \"c\", \"state\": \"%s\", \"burst_ns\": [", state);
    for (long burst = 0; burst < bursts; burst++) {
        const uint64_t start_ns = wt_monotonic_ns();
        for (long i = 0; i < length; i++) wt_scope_end(wt_scope_begin("c", NULL));
        const uint64_t end_ns = wt_monotonic_ns();
        printf("%s%llu", burst ? ", " : "", (unsigned long long)(end_ns - start_ns));
        if (wt_is_recording(NULL)) check(wt_flush());
    }
    puts("]}");
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fputs("usage: scope_loop OUTPUT BURSTS LENGTH\n", stderr);
        return 2;
    }
    const long bursts = strtol(argv[2], NULL, 10), length = strtol(argv[3], NULL, 10);
    time_bursts("idle", bursts, length);
    check(wt_start(&(struct wt_start_options){.size = sizeof(struct wt_start_options), .output = argv[1]}));
    time_bursts("recording", bursts, length);
    check(wt_stop(NULL));
    return 0;
}
