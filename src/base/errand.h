/* An errand is `warptape errand TASK`: a process that uses the network for a job or its launcher. They load no HTTP
 * library then, and can stop waiting whatever it hangs in. The request travels by a socket, where `ps` shows no key.
 *
 * A request is texts of the form "name=value", each with its NUL, and then the end of the input. A reply is one byte, 0
 * or an error's code, and then the answer or the error's message.
 */
#ifndef WT_BASE_ERRAND_H
#define WT_BASE_ERRAND_H

#include "base/array.h"
#include "base/error.h"

/* The longest that a job's start waits for its remote configuration. */
#define WT_CONFIG_PATIENCE_MS 2000

void wt_errand_add(struct wt_bytes *request, const char *name, const char *value);
void wt_errand_add_number(struct wt_bytes *request, const char *name, uint64_t value);
/* The last of that name, or "". */
const char *wt_errand_value(const struct wt_bytes *request, const char *name);

/* `directory` is as for wt_spawn_init. It frees the request. The caller frees `*answer`, which is NULL after an error.
 */
struct wt_error *wt_errand_run(const char *directory, const char *task, struct wt_bytes *request, uint64_t patience_ns,
                               char **answer);

/* For the errand itself. It may go on after its reply, which frees the error. */
bool wt_errand_receive(struct wt_bytes *request);
void wt_errand_reply(struct wt_error *error, const struct wt_bytes *answer);

#endif
