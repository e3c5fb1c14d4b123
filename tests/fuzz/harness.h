/* What the fuzz targets share. A target takes any bytes, and aborts if the product breaks a promise on them.
 *
 * Most inputs are text, from which the target makes the real bytes, with right checksums and compression. So a mutation
 * reaches the code behind those, and an input that fails can be read.
 */
#ifndef WT_TESTS_FUZZ_HARNESS_H
#define WT_TESTS_FUZZ_HARNESS_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/cursor.h"
#include "base/error.h"
#include "base/files.h"

typedef void fuzz_target(struct wt_cursor input);

/* Makes a temporary directory and works in it until the process ends. */
void fuzz_begin(void);
/* Runs it in an empty directory, and checks that it leaves no descriptor open. */
void fuzz_run(fuzz_target *target, const uint8_t *data, size_t size);

/* ---- Input. What these return lasts for the run. ---- */

void *fuzz_keep(void *allocated);
char *fuzz_string(struct wt_cursor bytes);
char *fuzz_format(const char *format, ...) WT_PRINTF(1, 2);
/* A copy in which '|' is a NUL. */
struct wt_cursor fuzz_with_nuls(struct wt_cursor bytes);
/* Takes all up to the next line that is "%%". */
struct wt_cursor fuzz_part(struct wt_cursor *input);
/* NULL at the end. */
char *fuzz_line(struct wt_cursor *input);
/* These take the next word of a line, and give "" or 0 at its end. -1 is WT_ABSENT. */
char *fuzz_word(char **line);
uint64_t fuzz_number(char **line);
/* Appends the rest of a line as bytes: 7 has eight, 7/2 has two, 'text has its NUL, and @7 is `base` + 7. */
void fuzz_assemble(char *line, uint64_t base, struct wt_bytes *out);
/* Takes "OFFSET FIELD...", and overwrites what is there. */
void fuzz_poke(void *into, size_t size, char *line);

/* Makes its folders too. */
void fuzz_write(const char *path, const void *data, size_t size);
static inline void fuzz_write_part(const char *path, struct wt_cursor part) { fuzz_write(path, part.at, part.left); }

/* ---- Promises ---- */

#define FUZZ_CHECK(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *what);
void fuzz_must(struct wt_error *error);
/* Whether there was no error. It may refuse the input, but not for want of memory. */
bool fuzz_ok(struct wt_error *error);

/* An empty stream. Each of the next three checks what it got since, and empties it. */
FILE *fuzz_out(void);
void fuzz_expect_json(void);
/* Nothing that a terminal would take for an order. */
void fuzz_expect_page(void);
void fuzz_expect_anything(void);

#endif
