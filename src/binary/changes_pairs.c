/* Finds each kernel of one build in the other. */
#include <stdlib.h>
#include <string.h>

#include "base/sums.h"
#include "binary/changes.h"

enum { HASH_DIGITS = 8 };

/* Each round pairs what the earlier ones left, and asks for less. The first keeps kernels of one name, as from several
 * source files, from being held to each other when a file comes or goes. */
static const struct round {
    bool code, parameters, suffix;
} rounds[] = {
    {true, true, true}, {false, true, true}, {false, true, false}, {false, false, true}, {false, false, false}};

struct candidate {
    const struct wt_listed_kernel *kernel;
    char *key;
    size_t bare_length; /* of the key without its parameters */
    size_t place;       /* kernels of one name, as from several modules, pair in the order of the files */
};

struct candidates {
    struct candidate *items;
    size_t count, capacity;
    struct wt_copies keys;
};

/* nvcc puts hashes of a file's path and contents in the names of what is private to that file. */
static void mask_hashes(char *key) {
    if (!strstr(key, "_INTERNAL_") && !strstr(key, "_GLOBAL__N_")) return;
    for (char *at = key; (at = strchr(at, '_'));)
        if (strspn(++at, "0123456789abcdef") >= HASH_DIGITS) memset(at, '0', HASH_DIGITS);
}

size_t wt_length_before_parameters(const char *key) {
    size_t end = strlen(key), depth = 0;
    if (!end || key[end - 1] != ')') return end;
    do {
        end--;
        depth += (key[end] == ')') - (key[end] == '(');
    } while (depth && end);
    return end;
}

static int by_key(const struct candidate *a, const struct candidate *b, const struct round *round) {
    int order = wt_ascending(a->bare_length, b->bare_length);
    if (!order) order = round->parameters ? strcmp(a->key, b->key) : memcmp(a->key, b->key, a->bare_length);
    if (!order) order = wt_ascending(a->kernel->arch.cc, b->kernel->arch.cc);
    if (!order && round->suffix) order = a->kernel->arch.suffix - b->kernel->arch.suffix;
    return order || !round->code ? order : wt_ascending(a->kernel->code_hash, b->kernel->code_hash);
}

static int by_key_and_place(const void *left, const void *right, void *round) {
    const struct candidate *a = left, *b = right;
    const int order = by_key(a, b, round);
    return order ? order : wt_ascending(a->place, b->place);
}

static bool list_candidates(const struct wt_inventory *inventory, struct candidates *list) {
    if (!WT_RESERVE(list, inventory->kernels.count)) return false;
    for (size_t i = 0; i < inventory->kernels.count; i++) {
        const char *name = inventory->kernels.items[i]->name;
        char *key = wt_copies_keep(&list->keys, name, strlen(name));
        if (!key) return false;
        mask_hashes(key);
        list->items[list->count++] =
            (struct candidate){inventory->kernels.items[i], key, wt_length_before_parameters(key), i};
    }
    return true;
}

static bool add_row(struct wt_changes *changes, const struct wt_listed_kernel *before,
                    const struct wt_listed_kernel *after) {
    return WT_PUSH(&changes->kernels, (struct wt_kernel_change){.builds = {{.kernel = before}, {.kernel = after}}});
}

static void drop_paired(struct candidates *list) {
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].kernel) list->items[kept++] = list->items[i];
    list->count = kept;
}

/* Leaves in the lists those that found no partner. */
static bool pair_equals(struct wt_changes *changes, struct candidates lists[2], struct round round) {
    if (!lists[0].count || !lists[1].count) return true;
    for (int side = 0; side < 2; side++)
        qsort_r(lists[side].items, lists[side].count, sizeof(struct candidate), by_key_and_place, &round);
    for (size_t i = 0, j = 0; i < lists[0].count && j < lists[1].count;) {
        struct candidate *before = &lists[0].items[i], *after = &lists[1].items[j];
        const int order = by_key(before, after, &round);
        i += order <= 0;
        j += order >= 0;
        if (order) continue;
        if (!add_row(changes, before->kernel, after->kernel)) return false;
        before->kernel = after->kernel = NULL;
    }
    for (int side = 0; side < 2; side++) drop_paired(&lists[side]);
    return true;
}

bool wt_changes_pair(struct wt_changes *changes) {
    struct candidates lists[2] = {0};
    bool fits =
        list_candidates(changes->inventories[0], &lists[0]) && list_candidates(changes->inventories[1], &lists[1]);
    for (size_t i = 0; fits && i < WT_COUNT(rounds); i++) fits = pair_equals(changes, lists, rounds[i]);
    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < lists[side].count; i++) {
            const struct wt_listed_kernel *kernel = lists[side].items[i].kernel;
            fits = fits && add_row(changes, side ? NULL : kernel, side ? kernel : NULL);
        }
        free(lists[side].items);
        wt_copies_deinit(&lists[side].keys);
    }
    return fits;
}
