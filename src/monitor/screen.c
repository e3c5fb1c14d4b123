#include "monitor/screen.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"

/* The other screen, without a cursor; and back. */
#define ENTER "\033[?1049h\033[?25l"
#define LEAVE "\033[?25h\033[?1049l"
#define HOME "\033[H"
#define CLEAR_LINE "\033[2K"
#define CLEAR_BELOW "\033[J"
enum { SHOWN_MESSAGES = 4, MIN_WIDTH = 40, USUAL_WIDTH = 100, USUAL_HEIGHT = 50 };

static bool is_in_front(void) {
    const pid_t front = tcgetpgrp(STDOUT_FILENO);
    return front <= 0 || front == getpgrp();
}

void wt_screen_tell(struct wt_screen *screen, const char *message) {
    char *clean = wt_text_clean(message);
    if (!clean) return;
    const bool kept = screen->live && is_in_front();
    if (!kept || !isatty(STDERR_FILENO)) fprintf(stderr, "warptape: %s\n", clean);
    char **place = &screen->messages[screen->told % WT_KEPT_MESSAGES], *dated;
    if (kept && asprintf(&dated, "%s  %s", wt_show_date(wt_wall_ns()).text, clean) >= 0) {
        free(*place);
        *place = dated;
        screen->told++;
    }
    free(clean);
}

static void show_messages(struct wt_sheet *sheet, const struct wt_screen *screen) {
    if (screen->told) fputc('\n', sheet->out);
    for (size_t i = screen->told - wt_min(screen->told, SHOWN_MESSAGES); i < screen->told; i++)
        wt_sheet_say(sheet, WT_DIM, NULL, "%s", screen->messages[i % WT_KEPT_MESSAGES]);
}

static size_t count_lines(const char *text) {
    size_t lines = 0;
    for (; (text = strchr(text, '\n')); text++) lines++;
    return lines;
}

static void put_lines(const char *text, size_t lines) {
    for (const char *end; lines-- && (end = strchr(text, '\n')); text = end + 1)
        printf(CLEAR_LINE "%.*s\n", (int)(end - text), text);
}

/* The last row stays empty, so that nothing scrolls. The messages get up to half. */
static void put_screen(char *text, size_t page_bytes, size_t height) {
    const size_t room = wt_max(height, 3) - 1, message_lines = wt_min(count_lines(text + page_bytes), room / 2);
    const size_t page_lines = count_lines(text) - count_lines(text + page_bytes), fitting = room - message_lines;
    fputs(HOME, stdout);
    put_lines(text, page_lines > fitting ? fitting - 1 : page_lines);
    if (page_lines > fitting) printf(CLEAR_LINE "  " WT_ELLIPSIS " %zu more lines\n", page_lines - fitting + 1);
    put_lines(text + page_bytes, message_lines);
    fputs(CLEAR_BELOW, stdout);
}

void wt_screen_draw(struct wt_screen *screen, const struct wt_picture *picture) {
    struct winsize window;
    char *text = NULL;
    size_t size = 0;
    if (!is_in_front()) return;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0 || !window.ws_col)
        window = (struct winsize){.ws_row = USUAL_HEIGHT, .ws_col = USUAL_WIDTH};
    struct wt_sheet sheet = {.out = open_memstream(&text, &size),
                             .width = wt_max(window.ws_col, MIN_WIDTH),
                             .top = SIZE_MAX,
                             .color = screen->color};
    if (!sheet.out) return;
    wt_show_page(&sheet, picture);
    fflush(sheet.out);
    const size_t page_bytes = size;
    show_messages(&sheet, screen);
    wt_sheet_deinit(&sheet);
    if (fclose(sheet.out) == 0) {
        if (!screen->entered) fputs(ENTER, stdout);
        screen->entered = true;
        put_screen(text, page_bytes, window.ws_row);
        fflush(stdout);
    }
    free(text);
}

void wt_screen_leave(struct wt_screen *screen) {
    if (screen->entered) fputs(LEAVE, stdout);
    fflush(stdout);
    screen->entered = false;
    for (size_t i = screen->told - wt_min(screen->told, WT_KEPT_MESSAGES); i < screen->told; i++) {
        char **place = &screen->messages[i % WT_KEPT_MESSAGES];
        if (isatty(STDERR_FILENO)) fprintf(stderr, "warptape: %s\n", *place);
        free(*place);
        *place = NULL;
    }
    screen->told = 0;
}
