#include <stdio.h>
#include <string.h>

#include "reading/feed.h"

static const struct wt_table_kind *const others[] = {&wt_table_process, &wt_table_busy, &wt_table_memory_level};

enum { KINDS = WT_KIND_COUNT - 1, TABLES = KINDS + WT_COUNT(others) };

static struct wt_table_kind table_at(size_t index) {
    return index < KINDS ? wt_table_of_kind((enum wt_kind)(index + 1)) : *others[index - KINDS];
}

static const char *refused_filter(const struct wt_table_kind *table, const struct wt_filter *filter) {
    if (table->filters) return wt_filter_other_than(filter, table->filters);
    /* Facts are about a process as a whole, and so follow the choice of processes. */
    if (table->schema->role == WT_ROLE_FACT) return NULL;
    const struct wt_narrowing narrowing = wt_narrowing_of(table->kind ? table->kind : WT_KIND_KERNEL);
    return wt_narrowing_refuses(&narrowing, filter);
}

struct wt_error *wt_catalog_find(const char *name, const struct wt_filter *filter, struct wt_table_kind *table) {
    char known[TABLES * 32] = "";
    for (size_t i = 0; i < TABLES; i++) {
        *table = table_at(i);
        snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s", i ? ", " : "", table->schema->name);
        if (strcmp(name, table->schema->name) != 0) continue;
        const char *refused = refused_filter(table, filter);
        if (!refused) return NULL;
        return wt_error_new(WT_ERROR_USAGE,
                            "the filter `%s` cannot apply to the table '%s'; open the recording without it", refused,
                            name);
    }
    return wt_error_new(WT_ERROR_NOT_FOUND, "there is no table '%s'; the tables are %s", name, known);
}

const char *wt_reader_table(const struct wt_reader *reader, size_t index) {
    for (size_t i = 0; reader && i < TABLES; i++) {
        const struct wt_table_kind table = table_at(i);
        if (!refused_filter(&table, &reader->filter) && index-- == 0) return table.schema->name;
    }
    return NULL;
}
