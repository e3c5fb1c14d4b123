/* Turns rows into Arrow's batches. Each array and schema owns its memory, because a consumer may move a child out and
 * release the rest. */
#include <errno.h>
#include <string.h>

#include "reading/fields.h"

enum { MAX_BATCH_ROWS = 1 << 16 };
#define MAX_BATCH_TEXT_BYTES (16 * WT_MIB)

/* A column of the batch that is being filled. */
struct column {
    const char *name;
    enum wt_datum_type type;
    bool categorical;
    uint8_t *validity;
    void *values; /* numbers, bits, the offsets of texts, or their indices */
    int64_t nulls;
    struct wt_bytes text;
    struct wt_intern distinct;
};

struct stream {
    pthread_mutex_t lock;
    struct wt_rows *rows;
    size_t batch_rows;
    struct wt_error *error; /* it ends the stream */
    size_t count;
    struct column columns[WT_MAX_FIELDS];
};

/* ---- Schemas. Their texts are the library's constants. ---- */

static void release_schema(struct ArrowSchema *schema) {
    struct ArrowSchema *inner = schema->private_data;
    for (int64_t i = 0; i < schema->n_children + (schema->dictionary != NULL); i++)
        if (inner[i].release) inner[i].release(&inner[i]);
    free(inner);
    free(schema->children);
    schema->release = NULL;
}

static struct ArrowSchema leaf_schema(const char *name, const char *format) {
    return (struct ArrowSchema){format, name, .flags = ARROW_FLAG_NULLABLE, .release = release_schema};
}

static bool describe_column(const struct column *column, struct ArrowSchema *schema) {
    static const char *const formats[] = {[WT_DATUM_INTEGER] = "l",
                                          [WT_DATUM_UNSIGNED] = "L",
                                          [WT_DATUM_REAL] = "g",
                                          [WT_DATUM_BOOLEAN] = "b",
                                          [WT_DATUM_TEXT] = "u"};
    *schema = leaf_schema(column->name, column->categorical ? "i" : formats[column->type]);
    if (!column->categorical) return true;
    if (!(schema->private_data = schema->dictionary = malloc(sizeof *schema))) return false;
    *schema->dictionary = leaf_schema("", formats[WT_DATUM_TEXT]);
    return true;
}

static bool describe(const struct stream *stream, struct ArrowSchema *schema) {
    struct ArrowSchema *inner = calloc(stream->count, sizeof *inner);
    *schema = (struct ArrowSchema){"+s", "", .children = calloc(stream->count, sizeof *schema->children),
                                   .release = release_schema, .private_data = inner};
    bool done = inner && schema->children;
    for (size_t i = 0; done && i < stream->count; i++)
        done = describe_column(&stream->columns[i], schema->children[schema->n_children++] = &inner[i]);
    if (!done) release_schema(schema);
    return done;
}

/* ---- Arrays ---- */

struct belongings {
    const void *buffers[3];
    struct ArrowArray inner[]; /* children, or the dictionary */
};

static void release_array(struct ArrowArray *array) {
    struct belongings *own = array->private_data;
    for (int64_t i = 0; i < array->n_children + (array->dictionary != NULL); i++)
        if (own->inner[i].release) own->inner[i].release(&own->inner[i]);
    for (size_t i = 0; i < WT_COUNT(own->buffers); i++) free((void *)own->buffers[i]);
    free(own);
    free(array->children);
    array->release = NULL;
}

/* NULL when out of memory. */
static struct belongings *begin_array(struct ArrowArray *array, size_t length, int64_t buffers, size_t inner) {
    struct belongings *own = calloc(1, sizeof *own + inner * sizeof *own->inner);
    if (own)
        *array = (struct ArrowArray){(int64_t)length, .n_buffers = buffers, .buffers = own->buffers,
                                     .release = release_array, .private_data = own};
    return own;
}

static bool export_dictionary(const struct wt_intern *distinct, struct ArrowArray *array) {
    const size_t count = wt_intern_count(distinct);
    struct belongings *own = begin_array(array, count, 3, 0);
    if (!own) return false;
    int32_t *offsets = calloc(count + 1, sizeof *offsets);
    char *text = malloc(distinct->values.count + 1);
    own->buffers[1] = offsets;
    own->buffers[2] = text;
    for (size_t i = 0, size; offsets && text && i < count; i++) {
        const void *value = wt_intern_get(distinct, i + 1, &size);
        memcpy(text + offsets[i], value, size);
        offsets[i + 1] = offsets[i] + (int32_t)size;
    }
    return offsets && text;
}

/* One more than the rows, for the last offset. */
static size_t value_bytes(const struct column *column, size_t rows) {
    if (column->type == WT_DATUM_BOOLEAN) return rows / 8 + 1;
    return (rows + 1) * (column->type == WT_DATUM_TEXT ? sizeof(int32_t) : sizeof(int64_t));
}

/* Takes the memory, and gives back what a batch did not fill. */
static void *fitted(void *memory, size_t size) {
    void *smaller = realloc(memory, size);
    return smaller ? smaller : memory;
}

/* It takes over the column's buffers. */
static bool export_column(struct column *column, size_t rows, struct ArrowArray *array) {
    const bool plain_text = column->type == WT_DATUM_TEXT && !column->categorical;
    /* Consumers want a buffer even for no text at all. */
    if (plain_text && !wt_bytes_extend(&column->text, 1)) return false;
    struct belongings *own = begin_array(array, rows, plain_text ? 3 : 2, column->categorical);
    if (!own) return false;
    array->null_count = column->nulls;
    own->buffers[0] = fitted(column->validity, rows / 8 + 1);
    own->buffers[1] = fitted(column->values, value_bytes(column, rows));
    own->buffers[2] = plain_text ? fitted(column->text.items, column->text.count) : NULL;
    column->values = column->validity = NULL;
    column->text = (struct wt_bytes){0};
    return !column->categorical || export_dictionary(&column->distinct, array->dictionary = own->inner);
}

static bool export_batch(struct stream *stream, size_t rows, struct ArrowArray *array) {
    struct belongings *own = begin_array(array, rows, 1, stream->count);
    if (!own) return false;
    bool done = (array->children = calloc(stream->count, sizeof *array->children));
    for (size_t i = 0; done && i < stream->count; i++)
        done = export_column(&stream->columns[i], rows, array->children[array->n_children++] = &own->inner[i]);
    if (!done) release_array(array);
    return done;
}

/* ---- Filling ---- */

static void empty_column(struct column *column) {
    free(column->validity);
    free(column->values);
    free(column->text.items);
    wt_intern_deinit(&column->distinct);
    *column = (struct column){column->name, column->type, .categorical = column->categorical};
}

/* Adds to `text_bytes` what the batch has grown by. False when out of memory. */
static bool append(struct column *column, size_t row, const struct wt_datum *datum, size_t *text_bytes) {
    column->validity[row / 8] |= (uint8_t)(datum->present << row % 8);
    column->nulls += !datum->present;
    if (column->type == WT_DATUM_BOOLEAN) {
        ((uint8_t *)column->values)[row / 8] |= (uint8_t)(datum->as.boolean << row % 8);
    } else if (column->type != WT_DATUM_TEXT) {
        ((uint64_t *)column->values)[row] = datum->as.unsigned_integer;
    } else if (!column->categorical) {
        if (datum->length) wt_bytes_append(&column->text, datum->as.text, datum->length);
        ((int32_t *)column->values)[row + 1] = (int32_t)column->text.count;
        *text_bytes += datum->length;
        return !column->text.failed;
    } else if (datum->present) {
        const size_t known = wt_intern_count(&column->distinct);
        const uint32_t id = wt_intern_add(&column->distinct, datum->as.text, datum->length);
        ((int32_t *)column->values)[row] = (int32_t)id - 1;
        if (id > known) *text_bytes += datum->length;
        return id;
    }
    return true;
}

static struct wt_error *fill(struct stream *stream, size_t *rows) {
    const struct wt_datum *row;
    for (size_t text_bytes = 0; *rows < stream->batch_rows && text_bytes < MAX_BATCH_TEXT_BYTES; ++*rows) {
        struct wt_error *error = wt_rows_next(stream->rows, &row);
        if (error || !row) return error;
        for (struct column *column = stream->columns; column < stream->columns + stream->count; column++) {
            if (!*rows && !((column->validity = calloc(stream->batch_rows / 8 + 1, 1)) &&
                            (column->values = calloc(value_bytes(column, stream->batch_rows), 1))))
                return wt_error_no_memory();
            if (!append(column, *rows, row++, &text_bytes)) return wt_error_no_memory();
        }
    }
    return NULL;
}

/* ---- The stream ---- */

static int get_schema(struct ArrowArrayStream *self, struct ArrowSchema *schema) {
    struct stream *stream = self->private_data;
    pthread_mutex_lock(&stream->lock);
    const bool done = describe(stream, schema);
    pthread_mutex_unlock(&stream->lock);
    return done ? 0 : ENOMEM;
}

static int get_next(struct ArrowArrayStream *self, struct ArrowArray *array) {
    struct stream *stream = self->private_data;
    *array = (struct ArrowArray){0};
    size_t rows = 0;
    pthread_mutex_lock(&stream->lock);
    if (!stream->error) stream->error = fill(stream, &rows);
    if (!stream->error && rows && !export_batch(stream, rows, array)) stream->error = wt_error_no_memory();
    for (size_t i = 0; i < stream->count; i++) empty_column(&stream->columns[i]);
    const int code = !stream->error ? 0 : stream->error->code == WT_ERROR_NO_MEMORY ? ENOMEM : EIO;
    pthread_mutex_unlock(&stream->lock);
    return code;
}

static const char *get_last_error(struct ArrowArrayStream *self) {
    struct stream *stream = self->private_data;
    pthread_mutex_lock(&stream->lock);
    const char *message = stream->error ? stream->error->message : NULL;
    pthread_mutex_unlock(&stream->lock);
    return message;
}

static void release_stream(struct ArrowArrayStream *self) {
    struct stream *stream = self->private_data;
    wt_rows_close(stream->rows);
    wt_error_free(stream->error);
    pthread_mutex_destroy(&stream->lock);
    free(stream);
    self->release = NULL;
}

struct wt_error *wt_reader_arrow(struct wt_reader *reader, const char *table, const struct wt_table_options *given,
                                 struct ArrowArrayStream *result) {
    if (!result) return wt_error_new(WT_ERROR_USAGE, "wt_reader_arrow: `stream` is NULL");
    *result = (struct ArrowArrayStream){0};
    struct wt_table_options options;
    struct wt_error *error = wt_table_options_copy(given, &options);
    if (error) return error;
    if (options.batch_rows > MAX_BATCH_ROWS)
        return wt_error_new(WT_ERROR_USAGE, "batch_rows must be at most %d", MAX_BATCH_ROWS);
    struct stream *stream = calloc(1, sizeof *stream);
    if (!stream) return wt_error_no_memory();
    if ((error = wt_rows_open(reader, table, given, &stream->rows))) {
        free(stream);
        return error;
    }
    pthread_mutex_init(&stream->lock, NULL);
    stream->batch_rows = options.batch_rows ? options.batch_rows : MAX_BATCH_ROWS;
    enum wt_datum_type type;
    for (const char *name; (name = wt_rows_column(stream->rows, stream->count, &type)); stream->count++)
        stream->columns[stream->count] =
            (struct column){name, type, .categorical = type == WT_DATUM_TEXT && (options.flags & WT_TABLE_CATEGORICAL)};
    *result = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, stream};
    return NULL;
}
