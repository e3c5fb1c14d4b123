/* Finds the slowest kernel of a recording, and prints the report under it.
 *
 *     libraries=$(pkg-config --variable=libdir warptape-read)
 *     cc read_tape.c -o read_tape $(pkg-config --cflags --libs warptape-read) -Wl,-rpath,$libraries
 *     ./read_tape run scope=step from=1s
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <warptape/warptape.h>

static struct wt_error *print_slowest(struct wt_reader *reader) {
    enum { DURATION, NAME, SCOPE };
    const char *columns[] = {"duration_ns", "short_name", "scope", NULL};
    const struct wt_table_options options = {.size = sizeof options, .columns = columns};
    struct wt_rows *rows;
    struct wt_error *error = wt_rows_open(reader, "kernel", &options, &rows);
    if (error) return error;

    int64_t count = 0, slowest_ns = 0;
    char slowest[256] = "none";
    const struct wt_datum *row;
    while (!(error = wt_rows_next(rows, &row)) && row) {
        count++;
        if (!row[DURATION].present || row[DURATION].as.integer <= slowest_ns) continue;
        slowest_ns = row[DURATION].as.integer;
        /* A row lasts only until the next, so its texts are copied. */
        snprintf(slowest, sizeof slowest, "%s in %s", row[NAME].as.text,
                 row[SCOPE].present ? row[SCOPE].as.text : "no scope");
    }
    wt_rows_close(rows);
    if (!error) printf("Slowest of %" PRId64 " kernels: %s, %" PRId64 " ns\n\n", count, slowest, slowest_ns);
    return error;
}

static struct wt_error *print_report(struct wt_reader *reader) {
    const struct wt_text_options options = {.size = sizeof options, .top = 3};
    char *page;
    struct wt_error *error = wt_reader_report(reader, &options, &page);
    if (!error) fputs(page, stdout);
    free(page);
    return error;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs("usage: read_tape RECORDING [FILTER=VALUE]...\n", stderr);
        return 2;
    }
    const struct wt_reader_options options = {.size = sizeof options, .filters = (const char *const *)argv + 2};
    struct wt_reader *reader;
    struct wt_error *error = wt_reader_open(argv[1], &options, &reader);
    if (!error) error = print_slowest(reader);
    if (!error) error = print_report(reader);
    wt_reader_close(reader);
    if (!error) return 0;
    fprintf(stderr, "read_tape: %s\n", error->message);
    wt_error_free(error);
    return 1;
}
