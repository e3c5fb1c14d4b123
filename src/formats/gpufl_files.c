#include "formats/gpufl_files.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/sums.h"
#include "json/tokens.h"

enum { BLOCK_BYTES = 1 << 18, MAX_LINE_BYTES = 1 << 26 };

static bool cut_suffix(const char *name, size_t *length, const char *suffix) {
    const size_t size = strlen(suffix);
    if (*length < size || memcmp(name + *length - size, suffix, size) != 0) return false;
    *length -= size;
    return true;
}

/* [BASE.]CHANNEL[.NUMBER].log[.gz] */
static bool parse_name(const char *path, struct wt_gpufl_file *file) {
    size_t length = strlen(path);
    cut_suffix(path, &length, ".gz");
    if (!cut_suffix(path, &length, ".log")) return false;
    size_t digits = length;
    while (digits && path[digits - 1] >= '0' && path[digits - 1] <= '9') digits--;
    if (digits < length && cut_suffix(path, &digits, ".")) {
        file->number = strtoull(path + digits + 1, NULL, 10);
        length = digits;
    }
    for (file->channel = 0; !cut_suffix(path, &length, wt_gpufl_channel_name(file->channel));)
        if (++file->channel == WT_GPUFL_CHANNELS) return false;
    file->layout = cut_suffix(path, &length, ".") ? WT_GPUFL_FLAT : WT_GPUFL_BY_SESSION;
    const bool named = file->layout == WT_GPUFL_FLAT || !length || cut_suffix(path, &length, "/.tmp/") ||
                       cut_suffix(path, &length, "/");
    file->set_length = length;
    return named;
}

static bool add_file(struct wt_gpufl_files *files, const char *path, struct wt_gpufl_file file) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return true;
    file.bytes = (uint64_t)status.st_size;
    if ((file.path = strdup(path)) && WT_PUSH(&files->list, file)) return true;
    free(file.path);
    return false;
}

/* With `base`, only the flat logs of that name. Otherwise it also enters sessions' folders, and their ".tmp". */
/* NOLINTNEXTLINE(misc-no-recursion): two levels */
static bool add_folder(struct wt_gpufl_files *files, const char *folder, const char *base, bool top) {
    DIR *directory = opendir(folder);
    bool done = true;
    for (const struct dirent *entry; done && directory && (entry = readdir(directory));) {
        char path[PATH_MAX];
        struct wt_gpufl_file file = {0};
        if (!wt_path(path, "%s/%s", folder, entry->d_name)) continue;
        if (parse_name(path, &file)) {
            const bool flat = file.layout == WT_GPUFL_FLAT;
            const bool wanted = !base ? top || !flat
                                      : flat && file.set_length == strlen(folder) + 1 + strlen(base) &&
                                            strncmp(entry->d_name, base, strlen(base)) == 0;
            if (wanted) done = add_file(files, path, file);
        } else if (!base && entry->d_type != DT_REG &&
                   (strcmp(entry->d_name, ".tmp") == 0 || (top && *entry->d_name != '.'))) {
            done = add_folder(files, path, NULL, false);
        }
    }
    if (directory) closedir(directory);
    return done;
}

static uint64_t age_rank(const struct wt_gpufl_file *file) {
    return !file->number ? WT_ABSENT : file->layout == WT_GPUFL_FLAT ? WT_ABSENT - file->number : file->number;
}

static int compare_places(const struct wt_gpufl_file *a, const struct wt_gpufl_file *b) {
    int order = memcmp(a->path, b->path, wt_min(a->set_length, b->set_length));
    if (!order) order = wt_ascending(a->set_length, b->set_length);
    if (!order) order = wt_ascending(a->layout, b->layout);
    if (!order) order = wt_ascending(a->channel, b->channel);
    return order ? order : wt_ascending(age_rank(a), age_rank(b));
}

static int compare_files(const void *left, const void *right) {
    const struct wt_gpufl_file *a = left, *b = right;
    const int order = compare_places(a, b);
    return order ? order : strcmp(a->path, b->path);
}

/* A log that was unpacked beside its archive must not count twice. */
static void drop_twins(struct wt_gpufl_files *files) {
    size_t kept = 0;
    for (size_t i = 0; i < files->list.count; i++) {
        struct wt_gpufl_file *file = &files->list.items[i];
        if (kept && compare_places(&files->list.items[kept - 1], file) == 0)
            free(file->path);
        else
            files->list.items[kept++] = *file;
    }
    files->list.count = kept;
}

static bool looks_like_a_log(const char *path) {
    struct wt_json_tokens tokens;
    if (!wt_json_tokens_open(&tokens, path)) return false;
    const bool found = wt_json_tokens_next(&tokens) == WT_TOKEN_OBJECT && wt_json_tokens_find(&tokens, "session_id");
    wt_json_tokens_close(&tokens);
    return found;
}

/* Logs that were renamed, in the order of their new names. Beside others, they would more likely be copies. */
static bool add_by_content(struct wt_gpufl_files *files, const char *folder) {
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, NULL, versionsort);
    bool done = true;
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        struct stat status;
        if (*entries[i]->d_name != '.' && wt_path(path, "%s/%s", folder, entries[i]->d_name) &&
            stat(path, &status) == 0 && S_ISREG(status.st_mode) && looks_like_a_log(path))
            done &= add_file(files, path, (struct wt_gpufl_file){0});
        free(entries[i]);
    }
    free(entries);
    return done;
}

struct wt_error *wt_gpufl_files_find(struct wt_gpufl_files *files, const char *logs) {
    char base[PATH_MAX], parent[PATH_MAX];
    if (!wt_path(base, "%s", logs)) return wt_error_system("cannot read %s", logs);
    struct stat status;
    if (stat(logs, &status) == 0 && S_ISREG(status.st_mode)) {
        struct wt_gpufl_file file = {0};
        if (!parse_name(logs, &file) && !looks_like_a_log(logs)) return NULL;
        return add_file(files, logs, file) ? NULL : wt_error_no_memory();
    }
    size_t length = strlen(base);
    while (length > 1 && cut_suffix(base, &length, "/")) {
    }
    if (stat(logs, &status) != 0) cut_suffix(base, &length, ".log");
    base[length] = '\0';
    wt_path(parent, "%s", base);
    wt_path_parent(parent);
    const bool done = add_folder(files, base, NULL, true) && add_folder(files, parent, basename(base), false);
    WT_SORT(&files->list, compare_files);
    drop_twins(files);
    return done && (files->list.count || add_by_content(files, base)) ? NULL : wt_error_no_memory();
}

/* NOLINTNEXTLINE(misc-no-recursion): `levels` deep */
static bool lie_under(const char *folder, int levels) {
    DIR *directory = opendir(folder);
    bool found = false;
    for (const struct dirent *entry; !found && directory && (entry = readdir(directory));) {
        char path[PATH_MAX];
        if (*entry->d_name == '.' || !wt_path(path, "%s/%s", folder, entry->d_name)) continue;
        found = parse_name(path, &(struct wt_gpufl_file){0})
                    ? entry->d_type != DT_FIFO && looks_like_a_log(path)
                    : levels && entry->d_type != DT_REG && lie_under(path, levels - 1);
    }
    if (directory) closedir(directory);
    return found;
}

bool wt_gpufl_lie_under(const char *folder) { return lie_under(folder, 2); }

void wt_gpufl_files_deinit(struct wt_gpufl_files *files) {
    for (size_t i = 0; i < files->list.count; i++) free(files->list.items[i].path);
    free(files->list.items);
}

static bool is_blank(const char *line, size_t size) {
    if (size >= 3 && memcmp(line, "\xef\xbb\xbf", 3) == 0) line += 3, size -= 3;
    while (size && (line[size - 1] == ' ' || line[size - 1] == '\r' || line[size - 1] == '\t')) size--;
    return !size;
}

struct wt_error *wt_gpufl_read_lines(const char *path, bool (*take)(void *context, const char *line, size_t size),
                                     void *context, struct wt_gpufl_place *place) {
    return wt_gpufl_read_lines_within(path, WT_ABSENT, take, context, place);
}

struct wt_error *wt_gpufl_read_lines_within(const char *path, uint64_t most_bytes,
                                            bool (*take)(void *context, const char *line, size_t size), void *context,
                                            struct wt_gpufl_place *place) {
    *place = (struct wt_gpufl_place){.line = 1};
    gzFile in = gzopen(path, "rbe");
    if (!in) return wt_error_system("cannot read %s", path);
    struct wt_bytes text = {0};
    bool wanted = true;
    int got = 0;
    for (uint8_t *room; wanted && text.count < MAX_LINE_BYTES && (room = wt_bytes_extend(&text, BLOCK_BYTES));) {
        got = gzread(in, room, BLOCK_BYTES);
        text.count -= BLOCK_BYTES - (got > 0 ? (size_t)got : 0);
        if (got <= 0) break;
        wanted = (place->bytes += (uint64_t)got) <= most_bytes;
        char *line = (char *)text.items, *const end = line + text.count;
        for (char *from = (char *)room, *stop; wanted && (stop = memchr(from, '\n', (size_t)(end - from)));
             line = from = stop + 1, place->line++)
            wanted = is_blank(line, (size_t)(stop - line)) || take(context, line, (size_t)(stop - line));
        text.count = (size_t)(end - line);
        memmove(text.items, line, text.count);
    }
    int code;
    gzerror(in, &code);
    place->cut = code == Z_BUF_ERROR;
    const char *problem = text.failed                    ? "there is too little memory for its lines"
                          : text.count >= MAX_LINE_BYTES ? "a line is longer than the limit of 64 MiB"
                          : code == Z_BUF_ERROR          ? "it is cut short"
                          : code != Z_OK                 ? "it is damaged"
                                                         : NULL;
    if (wanted && !problem && !is_blank((char *)text.items, text.count)) take(context, (char *)text.items, text.count);
    gzclose(in);
    free(text.items);
    return wanted && problem ? wt_error_new(WT_ERROR_FORMAT, "%s cannot be read from line %" PRIu64 " on: %s", path,
                                            place->line, problem)
                             : NULL;
}
