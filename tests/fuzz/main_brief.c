/* fuzz --target=NAME [FILE...] runs the files, or else the seeds and a fixed series of mutations. It needs no
 * libFuzzer. Each input is first stored as $TMPDIR/fuzz-NAME, where the one that fails stays.
 * WARPTAPE_TEST_FUZZ_TIMES makes the series that many times longer. */
#include <unistd.h>

#include "mutate.h"
#include "targets.h"

enum { ROOM_TO_GROW = 8192 };

static char latest[PATH_MAX];

/* From a copy of its exact size, so that a sanitizer sees a read past the end. */
static void run(const struct fuzz_entry *entry, const uint8_t *data, size_t size) {
    uint8_t *copy = malloc(wt_max(size, 1));
    FUZZ_CHECK(copy);
    fuzz_write(latest, data, size);
    fuzz_run(entry->target, size ? memcpy(copy, data, size) : copy, size);
    free(copy);
}

static void run_briefly(const struct fuzz_entry *entry, unsigned rounds) {
    struct fuzz_seeds seeds;
    fuzz_seeds_init(&seeds, entry);
    FUZZ_CHECK(seeds.list.count);
    for (size_t i = 0; i < seeds.list.count; i++) run(entry, seeds.list.items[i].items, seeds.list.items[i].count);
    for (unsigned round = 0; round < rounds; round++) {
        const struct wt_bytes *seed = &seeds.list.items[round % seeds.list.count];
        uint8_t *input = malloc(seed->count + ROOM_TO_GROW);
        FUZZ_CHECK(input);
        memcpy(input, seed->items, seed->count);
        run(entry, input, fuzz_mutate(input, seed->count, seed->count + ROOM_TO_GROW, round));
        free(input);
    }
    printf("%s: %zu seeds and %u mutations\n", entry->name, seeds.list.count, rounds);
    fuzz_seeds_deinit(&seeds);
}

int main(int argc, char **argv) {
    const struct fuzz_entry *entry = fuzz_choose(argv[1]);
    const char *folder = getenv("TMPDIR");
    FUZZ_CHECK(wt_path(latest, "%s/fuzz-%s", folder ? folder : "/tmp", entry->name));
    const char *times = getenv("WARPTAPE_TEST_FUZZ_TIMES");
    const unsigned rounds = entry->rounds * (times ? (unsigned)strtoul(times, NULL, 10) : 1);
    fuzz_begin();
    if (argc == 2) run_briefly(entry, rounds);
    for (int i = 2; i < argc; i++) {
        struct wt_bytes input = {0};
        FUZZ_CHECK(wt_read_whole(argv[i], &input));
        run(entry, input.items, input.count);
        free(input.items);
    }
    unlink(latest);
    return 0;
}
