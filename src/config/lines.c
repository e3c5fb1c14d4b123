#include "config/lines.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"

enum { MAX_FILE_BYTES = 1 << 16 };

/* The length of the blank at `text`: a space, a tab, or the no-break space that pasted text brings. */
static size_t blank_at(const char *text) {
    return *text == ' ' || *text == '\t' ? 1 : strncmp(text, "\xc2\xa0", 2) == 0 ? 2 : 0;
}

char *wt_lines_trim(char *text) {
    while (blank_at(text)) text += blank_at(text);
    char *end = text;
    for (char *at = text; *at;)
        if (blank_at(at))
            at += blank_at(at);
        else
            end = ++at;
    *end = '\0';
    return text;
}

static bool is_comment(const char *text) { return *text == '#' || *text == ';'; }

char *wt_lines_unquote(char *value, bool keeps_semicolons) {
    if (*value == '"' || *value == '\'') {
        char *close = strchr(value + 1, *value);
        const char *rest = close ? wt_lines_trim(close + 1) : NULL;
        if (!rest || (*rest && !is_comment(rest))) return NULL;
        *close = '\0';
        return value + 1;
    }
    for (char *at = value; *at; at++)
        if (is_comment(at) && !(keeps_semicolons && *at == ';') && (at == value || blank_at(at - 1))) {
            *at = '\0';
            break;
        }
    return wt_lines_trim(value);
}

struct wt_error *wt_lines_read_text(const char *path, char *text, size_t size, wt_line_reader *read, void *context) {
    if (strlen(text) != size) return wt_error_new(WT_ERROR_USAGE, "%s: not UTF-8 text; save it as UTF-8", path);
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0) text += 3;
    struct wt_error *error = NULL;
    for (unsigned number = 1; !error && *text; number++) {
        char *line = text, *end = text + strcspn(text, "\r\n");
        text = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
        *end = '\0';
        char place[PATH_MAX + 16];
        snprintf(place, sizeof place, "%s:%u", path, number);
        line = wt_lines_trim(line);
        if (*line && !is_comment(line)) error = read(context, line, place);
    }
    return error;
}

struct wt_error *wt_lines_read(const char *path, const char *what, wt_line_reader *read, void *context) {
    char *text = malloc(MAX_FILE_BYTES + 2);
    if (!text) return wt_error_no_memory();
    const ssize_t size = wt_read_file(path, text, MAX_FILE_BYTES + 2);
    struct wt_error *error = size < 0 ? wt_error_new(WT_ERROR_USAGE, "cannot read the %s %s: %m", what, path)
                             : size > MAX_FILE_BYTES
                                 ? wt_error_new(WT_ERROR_USAGE, "%s: a %s is at most 64 KiB", path, what)
                                 : wt_lines_read_text(path, text, (size_t)size, read, context);
    free(text);
    return error;
}
