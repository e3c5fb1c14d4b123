/* Between the files that build a listing. */
#ifndef WT_BINARY_SASS_INTERNAL_H
#define WT_BINARY_SASS_INTERNAL_H

#include <string.h>

#include "binary/sass.h"

#define WT_DIGITS "0123456789"
#define WT_HEX_DIGITS WT_DIGITS "abcdefABCDEF"
#define WT_CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define WT_NAME_LETTERS WT_CAPITALS WT_DIGITS "abcdefghijklmnopqrstuvwxyz_"

/* Moves past the prefix, if the text starts with it. */
static inline bool wt_skip(const char **text, const char *prefix) {
    const size_t length = strlen(prefix);
    if (strncmp(*text, prefix, length) != 0) return false;
    *text += length;
    return true;
}

static inline const char *wt_after_blanks(const char *text) { return text + strspn(text, " \t"); }

/* ---- sass.c ---- */

/* Zeroed memory that lasts as long as the listing. Both give NULL when out of memory. */
void *wt_listing_allocate(struct wt_listing *listing, size_t size);
char *wt_listing_keep(struct wt_listing *listing, const char *text, size_t length);
/* Whether a word is in a list that has spaces between its words. */
bool wt_is_among(const char *word, const char *list);

/* ---- sass_parse.c ---- */

/* Fills in what the text of one instruction says. Labels are left unresolved. False when out of memory. */
bool wt_instruction_parse(struct wt_listing *listing, const char *text, size_t length,
                          struct wt_instruction *instruction);

/* ---- sass_roles.c ---- */

/* Works out what the text leaves unsaid: which operands are written, how wide each is, and the access to memory. */
void wt_instruction_interpret(struct wt_instruction *instruction, struct wt_arch arch);

#endif
