/* The tables of reading/ as CSV, after RFC 4180 but with bare newlines. */
#include <math.h>

#include "export/job.h"

#define DEFAULT_TABLE "kernel"
/* A spreadsheet runs a cell that starts with one of these, quoted or not. */
#define FORMULA_STARTS "=+-@\t\r\n"

static void put_text(struct wt_bytes *out, const char *text) {
    const char first = text[strspn(text, " ")];
    const bool formula = first && strchr(FORMULA_STARTS, first);
    /* Some locales' spreadsheets split at semicolons and tabs. */
    const bool quoted = formula || !*text || strpbrk(text, "\",;\t\r\n");
    if (quoted) wt_line_raw(out, formula ? "\"'" : "\"");
    for (const char *quote; (quote = strchr(text, '"')); text = quote + 1) {
        wt_bytes_append(out, text, (size_t)(quote - text));
        wt_line_raw(out, "\"\"");
    }
    wt_line_raw(out, text);
    if (quoted) wt_line_raw(out, "\"");
}

static void put_clean_text(struct wt_bytes *out, const char *text) {
    char *clean = wt_text_clean(text);
    if (clean) put_text(out, clean);
    out->failed |= !clean;
    free(clean);
}

static void put_digits(struct wt_bytes *out, uint64_t magnitude, bool negative) {
    char digits[24], *const end = digits + sizeof digits, *first = end;
    do *--first = (char)('0' + magnitude % 10);
    while (magnitude /= 10);
    if (negative) *--first = '-';
    wt_bytes_append(out, first, (size_t)(end - first));
}

static void put_real(struct wt_bytes *out, double value) {
    wt_line_raw(out, isfinite(value) ? wt_format_exact_real(value).text : wt_format_real(value, 1).text);
}

static void put_datum(struct wt_bytes *out, enum wt_datum_type type, const struct wt_datum *datum, bool terminal) {
    const bool negative = type == WT_DATUM_INTEGER && datum->as.integer < 0;
    switch (type) {
    case WT_DATUM_INTEGER:
    case WT_DATUM_UNSIGNED:
        put_digits(out, negative ? -datum->as.unsigned_integer : datum->as.unsigned_integer, negative);
        break;
    case WT_DATUM_REAL: put_real(out, datum->as.real); break;
    case WT_DATUM_BOOLEAN: wt_line_raw(out, datum->as.boolean ? "true" : "false"); break;
    case WT_DATUM_TEXT: (terminal ? put_clean_text : put_text)(out, datum->as.text);
    }
}

static void write_rows(struct wt_export_job *job, struct wt_rows *rows, struct wt_outlet *outlet) {
    struct wt_bytes *out = &outlet->bytes;
    enum wt_datum_type types[WT_MAX_FIELDS];
    size_t count = 0;
    for (const char *column; (column = wt_rows_column(rows, count, &types[count])); count++) {
        if (count) wt_line_raw(out, ",");
        wt_line_raw(out, column);
    }
    wt_line_raw(out, "\n");
    for (const struct wt_datum *row; wt_export_going(job);) {
        wt_export_fail(job, wt_rows_next(rows, &row));
        if (!row) break;
        for (size_t i = 0; i < count; i++) {
            if (row[i].present) put_datum(out, types[i], &row[i], job->place.terminal);
            wt_bytes_append(out, i + 1 < count ? "," : "\n", 1);
        }
        wt_outlet_drain(job, outlet);
    }
}

static void write_table(struct wt_export_job *job, const char *table) {
    struct wt_rows *rows;
    wt_export_fail(job, wt_rows_open(job->reader, table, NULL, &rows));
    if (!rows) return;
    char name[64];
    snprintf(name, sizeof name, "%s.csv", table);
    struct wt_outlet outlet;
    wt_outlet_open(job, &outlet, name);
    write_rows(job, rows, &outlet);
    wt_outlet_close(job, &outlet);
    wt_rows_close(rows);
}

void wt_export_csv(struct wt_export_job *job) {
    const char *table = job->options->table;
    if (table || job->place.kind != WT_PLACE_DIRECTORY)
        write_table(job, table ? table : DEFAULT_TABLE);
    else
        for (size_t i = 0; wt_export_going(job) && (table = wt_reader_table(job->reader, i)); i++)
            if (wt_export_takes_unasked(table)) write_table(job, table);
}
