/* What /proc says about the processes of this host. */
#ifndef WT_CLI_PROCESSES_H
#define WT_CLI_PROCESSES_H

#include "base/map.h"
#include "ring/ring.h"

/* Enters the process and all that descend from it as keys; none if it does not exist. False when out of memory. */
bool wt_process_family(uint64_t pid, struct wt_map *family);
/* Absent if the process does not exist. */
uint64_t wt_process_owner(uint64_t pid);
/* A variable of the environment that the process started with. False if that lacks it, or cannot be read. */
bool wt_process_variable(uint64_t pid, const char *name, char value[PATH_MAX]);
/* Whether its first argument is a command that runs a job. */
bool wt_process_is_launcher(uint64_t pid);
/* Opens the ring that the process records into, wherever that lies. False if it has none, or is another user's. */
bool wt_process_ring(uint64_t pid, struct wt_ring *ring);

struct wt_user_name {
    char text[64];
};

/* The number, if the user has no name. */
struct wt_user_name wt_user_name(uint64_t uid);
bool wt_is_this_host(const char *host);

#endif
