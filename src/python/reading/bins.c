/* Reduces a table to what a picture can show: a few lanes, each of a fixed number of slices of time. */
#include "python/reading/module.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LANES = 256, MAX_KEYS = 3 };
/* The table's columns. Keys follow, and tell the lanes apart. An interval has a label after those. */
enum { TIME, VALUE, FIRST_KEY };
/* An open interval has no duration because it lasts to the end. */
enum mode { READINGS, INTERVALS, OPEN_INTERVALS };

struct bin {
    uint64_t count;
    double sum, min, max; /* of readings, or of the nanoseconds that intervals cover here */
    /* The latest reading, or the start and length of the interval that covers most. */
    int64_t time_ns;
    double value;
    /* By a majority vote that is weighted by time: the label that covers over half, if there is one. */
    char *label;
    double lead;
};

struct lane {
    struct wt_datum keys[MAX_KEYS];
    int64_t first_ns, last_ns;
    struct bin bins[];
};

struct binning {
    int mode;
    long long start_ns, width_ns, count;
    const char *prefix; /* that the first key must have, if it is a text */
    size_t keys;
    bool labelled;
    enum wt_datum_type types[FIRST_KEY + MAX_KEYS];
    struct lane *lanes[MAX_LANES]; /* the latest to be used comes first */
    size_t lane_count;
    bool overflowed, failed;
};

static bool is_text(const struct binning *binning, size_t key) {
    return binning->types[FIRST_KEY + key] == WT_DATUM_TEXT;
}

static bool has_keys(const struct binning *binning, const struct lane *lane, const struct wt_datum *keys) {
    for (size_t i = 0; i < binning->keys; i++)
        if (lane->keys[i].present != keys[i].present ||
            (is_text(binning, i) ? strcmp(lane->keys[i].as.text, keys[i].as.text) != 0
                                 : lane->keys[i].as.integer != keys[i].as.integer))
            return false;
    return true;
}

static bool add_lane(struct binning *binning, const struct wt_datum *keys) {
    struct lane *lane = calloc(1, sizeof *lane + (size_t)binning->count * sizeof *lane->bins);
    if (!lane) return false;
    binning->lanes[binning->lane_count++] = lane;
    lane->first_ns = INT64_MAX;
    for (size_t i = 0; i < binning->keys; i++) {
        lane->keys[i] = keys[i];
        if (is_text(binning, i) && !(lane->keys[i].as.text = strdup(keys[i].as.text))) return false;
    }
    return true;
}

static struct lane *lane_of(struct binning *binning, const struct wt_datum *keys) {
    size_t i = 0;
    while (i < binning->lane_count && !has_keys(binning, binning->lanes[i], keys)) i++;
    binning->overflowed |= i == MAX_LANES;
    if (i == MAX_LANES) return NULL;
    binning->failed |= i == binning->lane_count && !add_lane(binning, keys);
    if (binning->failed) return NULL;
    struct lane *lane = binning->lanes[i];
    memmove(binning->lanes + 1, binning->lanes, i * sizeof *binning->lanes);
    return binning->lanes[0] = lane;
}

static void count_in(struct bin *bin, double value) {
    if (!bin->count || value < bin->min) bin->min = value;
    if (!bin->count || value > bin->max) bin->max = value;
    bin->sum += value;
    bin->count++;
}

static void add_reading(const struct binning *binning, struct lane *lane, int64_t time_ns,
                        const struct wt_datum *datum) {
    const double value = binning->types[VALUE] == WT_DATUM_REAL ? datum->as.real : (double)datum->as.integer;
    const int64_t index = (time_ns - binning->start_ns) / binning->width_ns;
    if (time_ns < binning->start_ns || index >= binning->count || !isfinite(value)) return;
    struct bin *bin = &lane->bins[index];
    count_in(bin, value);
    if (time_ns < bin->time_ns) return;
    bin->time_ns = time_ns;
    bin->value = value;
}

static bool vote(struct bin *bin, const char *label, double weight) {
    bin->lead += bin->label && strcmp(bin->label, label) == 0 ? weight : -weight;
    if (bin->label && bin->lead >= 0) return true;
    bin->lead = -bin->lead;
    free(bin->label);
    return (bin->label = strdup(label));
}

static void add_interval(struct binning *binning, struct lane *lane, int64_t start_ns, int64_t end_ns,
                         const char *label) {
    const int64_t from_ns = start_ns - binning->start_ns, to_ns = end_ns - binning->start_ns, width = binning->width_ns;
    for (int64_t i = from_ns < 0 ? 0 : from_ns / width; i < binning->count && i * width < to_ns; i++) {
        struct bin *bin = &lane->bins[i];
        const int64_t left_ns = i * width, right_ns = left_ns + width;
        const double covered =
            (double)((to_ns < right_ns ? to_ns : right_ns) - (from_ns > left_ns ? from_ns : left_ns));
        if (!bin->count || covered > bin->max) {
            bin->time_ns = start_ns;
            bin->value = (double)(end_ns - start_ns);
        }
        count_in(bin, covered);
        binning->failed |= !vote(bin, label, covered);
    }
}

static void add_row(struct binning *binning, const struct wt_datum *row) {
    const int64_t time_ns = row[TIME].as.integer;
    if (!row[TIME].present || time_ns < 0 || (!row[VALUE].present && binning->mode != OPEN_INTERVALS)) return;
    if (*binning->prefix && strncmp(row[FIRST_KEY].as.text, binning->prefix, strlen(binning->prefix)) != 0) return;
    struct lane *lane = lane_of(binning, row + FIRST_KEY);
    if (!lane) return;
    int64_t end_ns = time_ns;
    if (binning->mode == READINGS) {
        add_reading(binning, lane, time_ns, &row[VALUE]);
    } else {
        const uint64_t duration_ns = row[VALUE].as.unsigned_integer;
        if (!row[VALUE].present || duration_ns > (uint64_t)(INT64_MAX - time_ns))
            end_ns = binning->start_ns + binning->count * binning->width_ns;
        else
            end_ns += (int64_t)duration_ns;
        add_interval(binning, lane, time_ns, end_ns, binning->labelled ? row[FIRST_KEY + binning->keys].as.text : "");
    }
    if (time_ns < lane->first_ns) lane->first_ns = time_ns;
    if (end_ns > lane->last_ns) lane->last_ns = end_ns;
}

static struct wt_error *fill(struct binning *binning, struct wt_reader *reader, const char *table,
                             const char **columns) {
    struct wt_rows *rows;
    const struct wt_table_options options = {.size = sizeof options, .columns = columns};
    struct wt_error *error = wt_rows_open(reader, table, &options, &rows);
    if (error) return error;
    for (size_t i = 0; i < FIRST_KEY + binning->keys; i++) wt_rows_column(rows, i, &binning->types[i]);
    binning->labelled = wt_rows_column(rows, FIRST_KEY + binning->keys, NULL);
    for (const struct wt_datum *row; !binning->failed && !(error = wt_rows_next(rows, &row)) && row;)
        add_row(binning, row);
    wt_rows_close(rows);
    return error;
}

/* Among many with no clear winner, the vote's result is chance. */
static const char *label_of(const struct bin *bin) {
    return bin->count > 4 && bin->lead < bin->sum / 4 ? NULL : bin->label;
}

static PyObject *describe_lane(const struct binning *binning, const struct lane *lane) {
    PyObject *keys = PyList_New(0), *bins = keys ? PyList_New(0) : NULL;
    for (size_t i = 0; keys && bins && i < binning->keys; i++)
        wt_py_append(&keys, !lane->keys[i].present ? Py_NewRef(Py_None)
                            : is_text(binning, i)  ? PyUnicode_FromString(lane->keys[i].as.text)
                                                   : PyLong_FromLongLong(lane->keys[i].as.integer));
    for (long long i = 0; keys && bins && i < binning->count; i++) {
        const struct bin *bin = &lane->bins[i];
        if (bin->count)
            wt_py_append(&bins, Py_BuildValue("LKdddLdz", i, (unsigned long long)bin->count, bin->sum, bin->min,
                                              bin->max, (long long)bin->time_ns, bin->value, label_of(bin)));
    }
    PyObject *result =
        keys && bins ? Py_BuildValue("OLLO", keys, (long long)lane->first_ns, (long long)lane->last_ns, bins) : NULL;
    Py_XDECREF(keys);
    Py_XDECREF(bins);
    return result;
}

static void free_lane(const struct binning *binning, struct lane *lane) {
    for (size_t i = 0; i < binning->keys; i++)
        if (is_text(binning, i)) free((char *)lane->keys[i].as.text);
    for (long long i = 0; i < binning->count; i++) free(lane->bins[i].label);
    free(lane);
}

PyObject *wt_py_bins(PyObject *Py_UNUSED(module), PyObject *arguments) {
    struct binning binning = {0};
    struct wt_reader *reader;
    const char *table, **columns;
    unsigned char keys;
    if (!PyArg_ParseTuple(arguments, "O&yiLLLbyO&", wt_py_reader, &reader, &table, &binning.mode, &binning.start_ns,
                          &binning.width_ns, &binning.count, &keys, &binning.prefix, wt_py_texts, &columns))
        return NULL;
    binning.keys = keys < MAX_KEYS ? keys : MAX_KEYS;
    PyThreadState *thread = PyEval_SaveThread();
    struct wt_error *error = fill(&binning, reader, table, columns);
    PyEval_RestoreThread(thread);
    PyMem_Free(columns);
    PyObject *lanes = error ? wt_python_raise(error) : binning.failed ? PyErr_NoMemory() : PyList_New(0);
    for (size_t i = 0; i < binning.lane_count; i++) {
        if (lanes) wt_py_append(&lanes, describe_lane(&binning, binning.lanes[i]));
        free_lane(&binning, binning.lanes[i]);
    }
    return lanes ? Py_BuildValue("NN", lanes, PyBool_FromLong(binning.overflowed)) : NULL;
}
