#include "cli/terminal.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "cli/commands.h"
#include "render/text.h"

enum { PIPED_WIDTH = 100, MAX_START_BYTES = 128 };

static bool parse_color(const char *text, void *field) {
    static const char *const words[] = {
        [WT_COLOR_AUTO] = "auto", [WT_COLOR_ALWAYS] = "always", [WT_COLOR_NEVER] = "never"};
    for (size_t i = 0; i < WT_COUNT(words); i++) {
        if (strcmp(text, words[i]) != 0) continue;
        *(enum wt_color_choice *)field = (enum wt_color_choice)i;
        return true;
    }
    return false;
}

const struct wt_value wt_value_color = {parse_color, "auto, always or never"};

size_t wt_terminal_width(void) {
    const char *variable = getenv("COLUMNS");
    uint64_t columns;
    if (variable && wt_parse_integer(variable, &columns) && columns) return columns;
    struct winsize window;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : PIPED_WIDTH;
}

bool wt_terminal_color(enum wt_color_choice choice) {
    if (choice != WT_COLOR_AUTO) return choice == WT_COLOR_ALWAYS;
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(refusal && *refusal) && !(terminal && strcmp(terminal, "dumb") == 0);
}

struct wt_page_options wt_terminal_page(size_t top, enum wt_color_choice color) {
    return (struct wt_page_options){wt_terminal_width(), top, wt_terminal_color(color)};
}

struct wt_error *wt_terminal_warn(const char *message) {
    char *clean = wt_text_clean(message);
    if (!clean) return wt_error_no_memory();
    fprintf(stderr, "warptape: %s\n", clean);
    free(clean);
    return NULL;
}

struct wt_error *wt_terminal_finish(void) {
    struct wt_error *error = wt_output_finish(stdout);
    if (!error || errno != EPIPE) return error;
    wt_error_free(error);
    return NULL;
}

bool wt_terminal_may_replace(const char *path, const char *start) {
    struct stat status;
    char text[MAX_START_BYTES];
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size) return true;
    return wt_read_file(path, text, sizeof text) >= 0 && strncasecmp(text, start, strlen(start)) == 0;
}

void wt_terminal_discard(const char *path) {
    /* Only a plain file can be truncated. A link to one stays, and leads to an empty file. */
    struct stat status;
    if (truncate(path, 0) == 0 && lstat(path, &status) == 0 && S_ISREG(status.st_mode)) unlink(path);
}

struct wt_error *wt_terminal_create(const char *path, FILE **out) {
    signal(SIGXFSZ, SIG_IGN);
    return (*out = fopen(path, "we")) ? NULL : wt_error_system("cannot write %s", path);
}

struct wt_error *wt_terminal_close(const char *path, FILE *out, struct wt_error *error) {
    const bool failed = ferror(out);
    if ((fclose(out) != 0 || failed) && !error) error = wt_error_system("cannot write %s", path);
    if (error) wt_terminal_discard(path);
    return error;
}

int wt_terminal_fail(struct wt_error *error) {
    char *message = wt_text_clean(error->message);
    struct wt_error *clean = message ? wt_error_new(error->code, "%s", message) : wt_error_no_memory();
    free(message);
    wt_error_free(error);
    return wt_command_fail(clean);
}
