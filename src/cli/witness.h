/* Tells a signal that was sent to the whole job from one sent to the launcher alone.
 *
 * The first kind, from the terminal or to the process group, reaches the job directly; the second must be passed on.
 * Nothing in a signal says which it was. So a process sits in the group, where nobody has a reason to signal it alone:
 * what it got at the same time was sent to everyone.
 */
#ifndef WT_CLI_WITNESS_H
#define WT_CLI_WITNESS_H

#include <sys/types.h>

#include "base/common.h"

struct wt_witness {
    pid_t pid; /* 0 if there is none, and then every signal counts as the launcher's alone */
    int channel;
};

/* Every signal must be blocked. `arguments` is the tail of this process's own argv. */
void wt_witness_start(struct wt_witness *witness, char *const *arguments);
void wt_witness_stop(struct wt_witness *witness);

/* Whether it got that signal since about that monotonic time. Each arrival answers once. */
bool wt_witness_got(const struct wt_witness *witness, int number, uint64_t since_ns);

#endif
