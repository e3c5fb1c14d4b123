/* A collector's API keys. Its file holds a line for each: `read` or `write`, the key's SHA-256, and any remark.
 *
 * A key is 192 random bits, so a fast hash without salt gives nothing away.
 */
#ifndef WT_FLEET_KEYS_H
#define WT_FLEET_KEYS_H

#include <limits.h>
#include <sys/stat.h>

#include "base/array.h"
#include "fleet/routes.h"
#include "fleet/sha256.h"

enum { WT_KEY_BYTES = 512 };

struct wt_key {
    enum wt_access access;
    char hash[WT_SHA256_DIGITS + 1];
};

struct wt_keys {
    char path[PATH_MAX];
    WT_ARRAY(struct wt_key) known;
    bool required; /* from the moment that the file exists, and also if it is then emptied or deleted */
    struct stat loaded;
};

/* Reads the file at `keys->path`, if it has changed. After an error, only its sound lines hold. */
struct wt_error *wt_keys_refresh(struct wt_keys *keys);
/* WT_ACCESS_READ, WT_ACCESS_WRITE, both bits if it is listed twice, or 0 for a request without a known key. */
unsigned wt_keys_rights(const struct wt_keys *keys, const struct wt_request *request);

/* Passes over a byte order mark and blanks. */
const char *wt_key_text(const char *text);

/* Makes a key, and adds its hash to the file. */
struct wt_error *wt_keys_add(const char *path, enum wt_access access, char key[WT_KEY_BYTES]);

#endif
