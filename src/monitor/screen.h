/* The terminal, while the live view has it. Messages wait under the page, and go to stderr when it is given back. */
#ifndef WT_MONITOR_SCREEN_H
#define WT_MONITOR_SCREEN_H

#include "monitor/show.h"

enum { WT_KEPT_MESSAGES = 32 };

/* Set the first two in a zeroed one. */
struct wt_screen {
    bool live, color;
    bool entered;
    char *messages[WT_KEPT_MESSAGES]; /* in a circle */
    size_t told;
};

void wt_screen_tell(struct wt_screen *screen, const char *message);
/* Takes the terminal if need be. It draws nothing while the process is in the background. */
void wt_screen_draw(struct wt_screen *screen, const struct wt_picture *picture);
void wt_screen_leave(struct wt_screen *screen);

#endif
