#include "binary/ptx.h"

#include <ctype.h>
#include <string.h>

static bool starts_with(struct wt_cursor text, const char *start) {
    return text.left >= strlen(start) && memcmp(text.at, start, strlen(start)) == 0;
}

static bool is_word(struct wt_cursor word, const char *wanted) {
    return word.left == strlen(wanted) && starts_with(word, wanted);
}

static void skip_between(struct wt_cursor *text, const char *start, const char *end) {
    wt_cursor_take(text, strlen(start));
    const uint8_t *found = memmem(text->at, text->left, end, strlen(end));
    wt_cursor_take(text, found ? (size_t)(found - text->at) + strlen(end) : text->left);
}

static bool is_in_word(uint8_t letter) { return isalnum(letter) || letter == '_' || letter == '$' || letter == '.'; }

/* The next name, directive or number outside comments and strings; empty at the end. */
static struct wt_cursor next_word(struct wt_cursor *text) {
    while (text->left && !is_in_word(*text->at)) {
        if (starts_with(*text, "//"))
            skip_between(text, "//", "\n");
        else if (starts_with(*text, "/*"))
            skip_between(text, "/*", "*/");
        else if (*text->at == '"')
            skip_between(text, "\"", "\"");
        else
            wt_cursor_take(text, 1);
    }
    size_t length = 0;
    while (length < text->left && is_in_word(text->at[length])) length++;
    return wt_cursor_over(wt_cursor_take(text, length), length);
}

/* "8.7" and "sm_90a" both read as an architecture does. */
static bool read_directive(struct wt_cursor *text, const char *directive, struct wt_arch *value) {
    if (!is_word(next_word(text), directive)) return false;
    const struct wt_cursor word = next_word(text);
    char copy[16] = "";
    if (word.left >= sizeof copy) return false;
    memcpy(copy, word.at, word.left);
    return wt_arch_parse(copy, value);
}

bool wt_ptx_header(struct wt_cursor text, uint64_t *version, struct wt_arch *arch) {
    struct wt_arch number;
    if (!text.left || !read_directive(&text, ".version", &number)) return false;
    *version = number.cc;
    return read_directive(&text, ".target", arch);
}

/* Whether nothing but the linkage of a definition stands on the last line of the text. */
static bool ends_in_linkage(struct wt_cursor text) {
    if (!text.at) return false;
    const uint8_t *line_end = memrchr(text.at, '\n', text.left);
    if (line_end) wt_cursor_take(&text, (size_t)(line_end - text.at));
    if (memmem(text.at, text.left, "//", 2)) return false;
    const struct wt_cursor word = next_word(&text);
    return !word.left || ((is_word(word, ".visible") || is_word(word, ".weak")) && !next_word(&text).left);
}

/* A library may hold hundreds of megabytes of PTX, which are searched, and not read word by word. */
bool wt_ptx_next_entry(struct wt_cursor *text, struct wt_cursor *symbol) {
    static const char directive[] = ".entry";
    for (const uint8_t *found; text->left && (found = memmem(text->at, text->left, directive, strlen(directive)));) {
        const size_t skipped = (size_t)(found - text->at);
        const bool defines = ends_in_linkage(wt_cursor_over(wt_cursor_take(text, skipped), skipped));
        if (!is_word(next_word(text), directive) || !defines) continue;
        *symbol = next_word(text);
        return symbol->left;
    }
    return false;
}
