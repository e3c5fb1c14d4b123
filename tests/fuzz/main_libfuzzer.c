/* fuzz --target=NAME [--seeds=FOLDER] and then libFuzzer's arguments. The target's seeds are written to the folder. */
#include "mutate.h"
#include "targets.h"

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

static const struct fuzz_entry *entry;

static void write_seeds(const char *folder) {
    struct fuzz_seeds seeds;
    fuzz_seeds_init(&seeds, entry);
    for (size_t i = 0; i < seeds.list.count; i++)
        fuzz_write(fuzz_format("%s/seed-%zu", folder, i), seeds.list.items[i].items, seeds.list.items[i].count);
    fuzz_seeds_deinit(&seeds);
}

int LLVMFuzzerInitialize(const int *argc, char ***argv) {
    static const char flag[] = "--seeds=";
    entry = fuzz_choose((*argv)[1]);
    if (*argc > 2 && strncmp((*argv)[2], flag, strlen(flag)) == 0) write_seeds((*argv)[2] + strlen(flag));
    fuzz_begin();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_run(entry->target, data, size);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    return seed % 3 && size ? fuzz_mutate(data, size, capacity, seed) : LLVMFuzzerMutate(data, size, capacity);
}
