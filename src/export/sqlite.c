/* The tables of reading/ as an SQLite database.
 *
 * The library is loaded at run time and its few functions are declared here, so that a build needs no trace of it.
 */
#include <stdarg.h>
#include <unistd.h>

#include "base/files.h"
#include "base/library.h"
#include "export/job.h"

#define LIBRARY "libsqlite3.so.0"
/* The wheel's own, from both bin/ and lib/. */
#define BUNDLED_LIBRARY "$ORIGIN/../lib/warptape/" LIBRARY

enum { OK = 0, DONE = 101, OPEN_READWRITE = 0x2, OPEN_NOMUTEX = 0x8000, STEPS_BETWEEN_POLLS = 100000 };

struct sqlite3;
struct sqlite3_stmt;

struct sqlite {
    int (*open_v2)(const char *path, struct sqlite3 **database, int flags, const char *vfs);
    int (*close)(struct sqlite3 *database);
    const char *(*errmsg)(struct sqlite3 *database);
    void (*progress_handler)(struct sqlite3 *database, int steps, int (*stops)(void *context), void *context);
    int (*exec)(struct sqlite3 *database, const char *sql, void *visit, void *context, char **message);
    int (*prepare_v2)(struct sqlite3 *database, const char *sql, int size, struct sqlite3_stmt **statement,
                      const char **rest);
    int (*bind_null)(struct sqlite3_stmt *statement, int place);
    int (*bind_int64)(struct sqlite3_stmt *statement, int place, long long value);
    int (*bind_double)(struct sqlite3_stmt *statement, int place, double value);
    int (*bind_text)(struct sqlite3_stmt *statement, int place, const char *text, int size, void (*release)(void *));
    int (*step)(struct sqlite3_stmt *statement);
    int (*reset)(struct sqlite3_stmt *statement);
    int (*finalize)(struct sqlite3_stmt *statement);
};

#define IMPORT(name)                                                                                                   \
    { "sqlite3_" #name, offsetof(struct sqlite, name), false }

static const struct wt_import imports[] = {
    IMPORT(open_v2),    IMPORT(close),     IMPORT(errmsg),     IMPORT(progress_handler), IMPORT(exec),
    IMPORT(prepare_v2), IMPORT(bind_null), IMPORT(bind_int64), IMPORT(bind_double),      IMPORT(bind_text),
    IMPORT(step),       IMPORT(reset),     IMPORT(finalize),
};

/* A table that has the first of these columns gets the index. */
static const struct {
    const char *column, *key;
} indexes[] = {
    {"start_ns", "start_ns"},
    {"time_ns", "time_ns"},
    {"correlation", "process_index, correlation"},
    {"short_name", "short_name"},
};

struct database {
    struct wt_export_job *job;
    struct sqlite sqlite;
    struct sqlite3 *handle;
};

static bool check(struct database *database, int status) {
    if (status != OK && status != DONE)
        wt_export_fail(database->job,
                       wt_error_new(WT_ERROR_SYSTEM, "cannot write %s: %s", database->job->options->output,
                                    database->sqlite.errmsg(database->handle)));
    return wt_export_going(database->job);
}

static int stops(void *job) {
    wt_export_poll(job);
    return !wt_export_going(job);
}

/* Names of tables and columns are our own. Nothing from a recording is ever part of a statement. */
WT_PRINTF(2, 3) static void execute(struct database *database, const char *format, ...) {
    if (!wt_export_going(database->job)) return;
    char *sql;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&sql, format, arguments);
    va_end(arguments);
    if (!wt_export_need(database->job, length >= 0)) return;
    check(database, database->sqlite.exec(database->handle, sql, NULL, NULL, NULL));
    free(sql);
}

/* Returns the number of columns. */
static size_t create_table(struct database *database, const char *table, const struct wt_rows *rows,
                           enum wt_datum_type *types) {
    static const char *const words[] = {[WT_DATUM_INTEGER] = "INTEGER",
                                        [WT_DATUM_UNSIGNED] = "INTEGER",
                                        [WT_DATUM_REAL] = "REAL",
                                        [WT_DATUM_BOOLEAN] = "INTEGER",
                                        [WT_DATUM_TEXT] = "TEXT"};
    char list[WT_MAX_FIELDS * 64] = "";
    size_t count = 0;
    for (const char *column; (column = wt_rows_column(rows, count, &types[count])); count++) {
        const bool key = strcmp(column, strcmp(table, "process") == 0 ? "process_index" : "id") == 0;
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s\"%s\" %s%s", count ? ", " : "", column,
                 words[types[count]], key ? " PRIMARY KEY" : "");
    }
    execute(database, "CREATE TABLE \"%s\" (%s)", table, list);
    return count;
}

/* NULL after an error. */
static struct sqlite3_stmt *prepare_insert(struct database *database, const char *table, size_t count) {
    char sql[2 * WT_MAX_FIELDS + 96], *end = sql + snprintf(sql, 96, "INSERT INTO \"%.64s\" VALUES (", table);
    for (size_t i = 0; i < count; i++) end = stpcpy(end, i + 1 < count ? "?," : "?)");
    struct sqlite3_stmt *statement = NULL;
    if (wt_export_going(database->job))
        check(database, database->sqlite.prepare_v2(database->handle, sql, -1, &statement, NULL));
    return statement;
}

static int bind_datum(const struct sqlite *sqlite, struct sqlite3_stmt *statement, int place, enum wt_datum_type type,
                      const struct wt_datum *datum) {
    if (!datum->present) return sqlite->bind_null(statement, place);
    if (type == WT_DATUM_TEXT) return sqlite->bind_text(statement, place, datum->as.text, (int)datum->length, NULL);
    if (type == WT_DATUM_REAL) return sqlite->bind_double(statement, place, datum->as.real);
    return sqlite->bind_int64(statement, place, type == WT_DATUM_BOOLEAN ? datum->as.boolean : datum->as.integer);
}

static void insert(struct database *database, struct sqlite3_stmt *statement, const enum wt_datum_type *types,
                   const struct wt_datum *row, size_t count) {
    int status = OK;
    for (size_t i = 0; status == OK && i < count; i++)
        status = bind_datum(&database->sqlite, statement, (int)i + 1, types[i], &row[i]);
    check(database, status == OK ? database->sqlite.step(statement) : status);
    database->sqlite.reset(statement);
}

static void create_indexes(struct database *database, const char *table, const struct wt_rows *rows) {
    const char *column;
    for (size_t place = 0; (column = wt_rows_column(rows, place, NULL)); place++)
        for (size_t i = 0; i < WT_COUNT(indexes); i++)
            if (strcmp(column, indexes[i].column) == 0)
                execute(database, "CREATE INDEX %s_by_%s ON \"%s\" (%s)", table, column, table, indexes[i].key);
}

static void write_table(struct database *database, const char *table) {
    struct wt_export_job *job = database->job;
    struct wt_rows *rows;
    wt_export_fail(job, wt_rows_open(job->reader, table, NULL, &rows));
    if (!rows) return;
    enum wt_datum_type types[WT_MAX_FIELDS];
    const size_t count = create_table(database, table, rows, types);
    struct sqlite3_stmt *statement = prepare_insert(database, table, count);
    for (const struct wt_datum *row; wt_export_going(job);) {
        wt_export_fail(job, wt_rows_next(rows, &row));
        if (!row) break;
        insert(database, statement, types, row, count);
    }
    database->sqlite.finalize(statement);
    create_indexes(database, table, rows);
    wt_rows_close(rows);
}

static void write_warnings(struct database *database) {
    struct wt_export_job *job = database->job;
    execute(database, "CREATE TABLE warning (message TEXT)");
    struct sqlite3_stmt *statement = prepare_insert(database, "warning", 1);
    struct wt_datum text = {.present = true};
    for (size_t i = 1; wt_export_going(job) && (text.as.text = wt_intern_get(&job->warnings, i, &text.length)); i++)
        insert(database, statement, &(enum wt_datum_type){WT_DATUM_TEXT}, &text, 1);
    database->sqlite.finalize(statement);
}

/* SQLite would play the old database's journal into the new one. */
static struct wt_error *check_journals(const char *path) {
    static const char *const endings[] = {"-wal", "-journal"};
    char journal[PATH_MAX];
    for (size_t i = 0; i < WT_COUNT(endings); i++)
        if (wt_path(journal, "%s%s", path, endings[i]) && access(journal, F_OK) == 0)
            return wt_error_new(WT_ERROR_STATE, "%s shows that the database is in use; close it, or name another file",
                                journal);
    return NULL;
}

void wt_export_sqlite(struct wt_export_job *job) {
    struct database database = {.job = job};
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library) library = dlopen(BUNDLED_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library || wt_library_import(library, imports, WT_COUNT(imports), &database.sqlite)) {
        wt_export_fail(job, wt_error_new(WT_ERROR_UNAVAILABLE,
                                         "cannot load " LIBRARY "; install libsqlite3-0 (Debian, Ubuntu) or "
                                         "sqlite-libs (Fedora, RHEL), or export csv"));
        return;
    }
    wt_export_fail(job, check_journals(job->place.path));
    if (check(&database,
              database.sqlite.open_v2(job->place.staged, &database.handle, OPEN_READWRITE | OPEN_NOMUTEX, NULL)))
        database.sqlite.progress_handler(database.handle, STEPS_BETWEEN_POLLS, stops, job);
    /* A file that is not finished is deleted, so it needs no journal. */
    execute(&database, "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN");
    const char *table;
    for (size_t i = 0; wt_export_going(job) && (table = wt_reader_table(job->reader, i)); i++)
        if (wt_export_takes_unasked(table)) write_table(&database, table);
    write_warnings(&database);
    execute(&database, "COMMIT");
    database.sqlite.close(database.handle);
}
