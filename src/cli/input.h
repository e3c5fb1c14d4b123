/* Opens what a user named for a reading command: a recording, or another tool's trace. */
#ifndef WT_CLI_INPUT_H
#define WT_CLI_INPUT_H

#include "formats/import.h"
#include "tape/reader.h"

/* It must stay where it is until it is closed. */
struct wt_input {
    struct wt_tape *tape;
    struct wt_import_result imported;
    const char *made_folder; /* goes with the temporary tape, if it is empty then */
};

/* A job that was killed together with its writer has left its last records in its ring. This puts them on its tape. */
void wt_input_recover(const char *path, uint64_t patience_ns);
/* Close it also if this fails. */
struct wt_error *wt_input_open(struct wt_input *input, const char *path);
/* For a command that prints all notes itself. */
struct wt_error *wt_input_open_quietly(struct wt_input *input, const char *path);
/* Prints the damage that reading it has met so far. */
struct wt_error *wt_warn_of_damage(const struct wt_tape *tape);
/* Accepts a zeroed one. */
void wt_input_close(struct wt_input *input);

/* Two parts of wt_input_open. Until the input is closed, a signal that ends the program first deletes its temporary
 * tape; a command that handles or ignores a signal keeps doing so. */
void wt_input_guard(struct wt_input *input);
/* Prints what could not be read of a trace. */
struct wt_error *wt_input_warn(const struct wt_input *input);

#endif
