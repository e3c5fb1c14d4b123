#include "binary/copies.h"

#include <stdlib.h>
#include <string.h>

void *wt_copies_keep(struct wt_copies *copies, const void *data, size_t size) {
    if (!data) return NULL;
    char *copy = malloc(size + 1);
    if (!copy || !WT_PUSH(copies, copy)) {
        free(copy);
        copies->failed = true;
        return NULL;
    }
    *(char *)mempcpy(copy, data, size) = '\0';
    return copy;
}

const char *wt_copies_keep_text(struct wt_copies *copies, const char *text) {
    return text ? wt_copies_keep(copies, text, strlen(text)) : NULL;
}

void wt_copies_deinit(struct wt_copies *copies) {
    for (size_t i = 0; i < copies->count; i++) free(copies->items[i]);
    free(copies->items);
}
