/* The options of a recording. One table serves the configuration file, the WARPTAPE_* variables, flags and help. */
#ifndef WT_CONFIG_OPTIONS_H
#define WT_CONFIG_OPTIONS_H

#include <limits.h>

#include "base/error.h"

#define WT_CONFIG_VARIABLE "WARPTAPE_CONFIG"
/* Set by the launcher, in hexadecimal, so that its processes share one run. */
#define WT_RUN_VARIABLE "WARPTAPE_RUN"

/* "watch" or "record", which is what anything else means too. */
#define WT_MODE_VARIABLE "WARPTAPE_MODE"

/* `profile` is `record` with engines. Its bit only says whose help lists an option. */
enum wt_mode { WT_MODE_RECORD = 1, WT_MODE_WATCH = 2, WT_MODE_PROFILE = 4 };
enum wt_graph_mode { WT_GRAPH_NODES, WT_GRAPH_LAUNCHES };

/* Paths are absolute, or empty when unset. Switches are 0 or 1. */
struct wt_options {
    char output[PATH_MAX], ring_dir[PATH_MAX], cupti[PATH_MAX], job[PATH_MAX];
    uint64_t graphs; /* enum wt_graph_mode */
    uint64_t all_calls, stacks, unified_memory, profiler_range, torch, python, gpm, quiet;
    uint64_t telemetry_ns, max_age_ns, max_hold_ns; /* 0 for none */
    uint64_t max_bytes, ring_bytes;
    uint64_t min_free_bytes; /* WT_ABSENT to follow the size of the disk */

    char push[PATH_MAX], api_key_file[PATH_MAX];
    uint64_t push_wait_ns;
    char config_name[PATH_MAX], config_url[PATH_MAX];

    bool untraced; /* but for the windows that the program opens */

    bool watching;
    uint64_t stall_ns, checkpoint_every, history_bytes;

    /* Windows. Each number is 0 for none. */
    char scope[PATH_MAX], rules[PATH_MAX];
    bool adding_rules; /* they add up within one source, and replace those of an earlier one */
    uint64_t delay_ns, duration_ns, launches, every_ns, cooldown_ns, warm_up_ns, max_windows;

    /* Profiling: see engines.h. */
    char engines[PATH_MAX], metrics[PATH_MAX], pm_metrics[PATH_MAX], kernel[PATH_MAX], counter_scope[PATH_MAX];
    uint64_t skip, count, max_kernels, cold, replay, pc_period, pm_period_ns, rerun, source;
};

enum wt_option_type {
    WT_OPTION_SWITCH,
    WT_OPTION_CHOICE,
    WT_OPTION_SIZE,
    WT_OPTION_DURATION,
    WT_OPTION_COUNT,
    WT_OPTION_PATH,
    WT_OPTION_TEXT,
    WT_OPTION_RULES,
};

struct wt_option {
    const char *name; /* the flag without its dashes */
    char letter;
    unsigned modes; /* bits of enum wt_mode; in the others, its variable and its line of the file have no effect */
    enum wt_option_type type;
    size_t offset;
    const char *argument; /* for help; for a choice, the values between bars */
    const char *fallback; /* NULL if unset by default */
    uint64_t least, most; /* of a size, duration or count; a duration may also be 0 */
    const char *help;
};

/* Ends with a row that has no name. */
extern const struct wt_option wt_option_table[];

/* Dashes and underscores are alike, as are cases. One name may have a row for each mode, and that of the options'
 * own is preferred. NULL if there is none. */
const struct wt_option *wt_option_find(const struct wt_options *options, const char *name, size_t length);

static inline bool wt_option_applies(const struct wt_options *options, const struct wt_option *option) {
    return option->modes & (options->watching ? WT_MODE_WATCH : WT_MODE_RECORD);
}

/* `origin` says in an error where the text came from. */
struct wt_error *wt_option_set(struct wt_options *options, const struct wt_option *option, const char *text,
                               const char *origin);

/* Takes "name=value", or a switch's name alone. An error begins with the name. */
struct wt_error *wt_options_apply(struct wt_options *options, const char *setting);

/* Defaults, then the file, then the variables. With `file` NULL, WARPTAPE_CONFIG names it. */
struct wt_error *wt_options_load(struct wt_options *options, enum wt_mode mode, const char *file);

struct wt_remote_config {
    const char *name;
    char *text;        /* reading changes it */
    char ignored[256]; /* becomes a list of its options that are unknown, or not for a server to set */
};

/* Likewise with a server's configuration, which may be NULL, between the defaults and the file. */
struct wt_error *wt_options_load_over(struct wt_options *options, enum wt_mode mode, const char *file,
                                      struct wt_remote_config *remote);
struct wt_error *wt_options_read_remote(struct wt_options *options, struct wt_remote_config *remote);

enum wt_mode wt_mode_from_environment(void);
/* Refuses options that contradict each other. */
struct wt_error *wt_options_check(const struct wt_options *options);
/* A collector's address. It is seen in process lists, so it may hold no secret; an error does not quote it. */
struct wt_error *wt_options_check_url(const char *url, const char *origin);
/* Those for the recording and for rings. */
struct wt_error *wt_options_make_directories(const struct wt_options *options);
struct wt_error *wt_options_read_file(struct wt_options *options, const char *path);
/* Sets the variables from which a child process loads these same options. */
struct wt_error *wt_options_export(const struct wt_options *options);

#endif
