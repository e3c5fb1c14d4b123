/* The command line of a command that reads a recording: flags from a table, and its operands. */
#ifndef WT_BASE_ARGUMENTS_H
#define WT_BASE_ARGUMENTS_H

#include <stdio.h>

#include "base/error.h"

/* What a flag takes. */
struct wt_value {
    bool (*parse)(const char *text, void *field);
    const char *expected;
};

/* The first four fill a uint64_t, and the last a const char *. */
extern const struct wt_value wt_value_duration, wt_value_size, wt_value_number, wt_value_count, wt_value_text;

struct wt_argument {
    const char *name, *placeholder;
    const struct wt_value *value; /* NULL for a switch, which sets a bool */
    size_t offset;
    const char *help;
};

/* An argument as a message may repeat it: without the rest of an address that could hold a password. */
struct wt_argument_echo {
    char text[1024];
};
struct wt_argument_echo wt_argument_echo(const char *argument);

/* `text` is NULL if none was given. An error calls the flag `name`. */
struct wt_error *wt_argument_set(const struct wt_argument *flag, const char *name, const char *text, void *options);
/* Fills the fields of `options` that the flags name, and stops after --help, which the table must have. Texts point
 * into `argv`, which starts with the command's own name. */
struct wt_error *wt_arguments_parse(int argc, char **argv, const struct wt_argument *flags, size_t count, void *options,
                                    const char **recording);
/* Likewise for a command that reads one recording or two. Those that were not given are NULL. */
struct wt_error *wt_arguments_parse_several(int argc, char **argv, const struct wt_argument *flags, size_t count,
                                            void *options, const char **recordings, size_t most);
void wt_arguments_help(FILE *out, const struct wt_argument *flags, size_t count);

#endif
