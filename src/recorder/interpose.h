/* Puts our functions in front of those that a loaded library exports, for everyone else in the process.
 *
 * It rewrites the library's own dynamic symbols, which settles every later lookup: dlsym, lazy binding, and libraries
 * that are loaded afterwards. Then it rewrites the slots that are already bound. So it needs no LD_PRELOAD, works at
 * any time, and leaves dlsym and RTLD_NEXT alone; a preloaded wrapper that calls the next definition reaches ours.
 * It cannot reach an address that the program copied earlier. It is never undone, so the library must stay loaded.
 */
#ifndef WT_RECORDER_INTERPOSE_H
#define WT_RECORDER_INTERPOSE_H

#include "base/common.h"

struct wt_hook {
    const char *name;
    void *replacement;
};

/* `library` comes from dlopen. Look the originals up first. A name that the library lacks is passed over.
 * False, with errno set, if the system refused; some hooks may then be in place. */
bool wt_interpose(void *library, const struct wt_hook *hooks, size_t count);

#endif
