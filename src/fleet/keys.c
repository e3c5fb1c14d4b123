#include "fleet/keys.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/clock.h"

enum { RANDOM_BYTES = 24 };

static const char *const names[] = {[WT_ACCESS_READ] = "read", [WT_ACCESS_WRITE] = "write"};

const char *wt_key_text(const char *text) {
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0) text += 3;
    return text + strspn(text, " \t\r\n");
}

static bool parse_line(const char *line, struct wt_key *key) {
    char name[8];
    int end = 0;
    if (sscanf(line, "%7s %64[0-9a-f]%n", name, key->hash, &end) != 2 || strlen(key->hash) != WT_SHA256_DIGITS ||
        !strchr(" \t\r\n", line[end]))
        return false;
    key->access = strcmp(name, names[WT_ACCESS_READ]) == 0 ? WT_ACCESS_READ : WT_ACCESS_WRITE;
    return strcmp(name, names[key->access]) == 0;
}

/* A wrong line is not quoted: it may be a key. */
static struct wt_error *read_lines(struct wt_keys *keys, FILE *file) {
    char *line = NULL;
    size_t capacity = 0;
    struct wt_error *error = NULL;
    for (size_t number = 1; getline(&line, &capacity, file) > 0; number++) {
        struct wt_key key;
        const char *text = wt_key_text(line);
        if (!*text || *text == '#') continue;
        if (parse_line(text, &key)) {
            if (!WT_PUSH(&keys->known, key) && !error) error = wt_error_no_memory();
        } else if (!error) {
            error = wt_error_new(WT_ERROR_FORMAT,
                                 "%s, line %zu: this is not `read` or `write` and the SHA-256 of a key; "
                                 "`warptape serve --new-key` writes such lines",
                                 keys->path, number);
        }
    }
    free(line);
    if (!error && ferror(file)) error = wt_error_system("cannot read %s", keys->path);
    return error;
}

struct wt_error *wt_keys_refresh(struct wt_keys *keys) {
    struct stat now = {0};
    const bool absent = stat(keys->path, &now) != 0 && errno == ENOENT;
    keys->required |= !absent;
    if (now.st_ino && now.st_ino == keys->loaded.st_ino && now.st_size == keys->loaded.st_size &&
        wt_timespec_ns(now.st_ctim) == wt_timespec_ns(keys->loaded.st_ctim))
        return NULL;
    keys->known.count = 0;
    keys->loaded = (struct stat){0};
    if (absent) return NULL;
    FILE *file = fopen(keys->path, "re");
    if (!file) return wt_error_system("cannot read %s", keys->path);
    keys->loaded = now;
    struct wt_error *error = read_lines(keys, file);
    fclose(file);
    return error;
}

/* What follows the colon in Base64's `user:password`. */
static const char *password_in(const char *encoded, char text[WT_KEY_BYTES]) {
    text[wt_base64_decode(encoded, text, WT_KEY_BYTES - 1)] = '\0';
    const char *colon = strchr(text, ':');
    return colon ? colon + 1 : NULL;
}

static const char *key_in(const struct wt_request *request, char text[WT_KEY_BYTES]) {
    const char *given = wt_request_header(request, "Authorization");
    if (given && strncasecmp(given, "Bearer ", 7) == 0) return given + 7;
    if (given && strncasecmp(given, "Basic ", 6) == 0) return password_in(given + 6, text);
    return wt_request_header(request, "X-API-Key");
}

/* The time that a comparison of hashes takes says nothing about a key. */
unsigned wt_keys_rights(const struct wt_keys *keys, const struct wt_request *request) {
    char text[WT_KEY_BYTES], hash[WT_SHA256_DIGITS + 1];
    const char *key = key_in(request, text);
    if (!key || !*key) return 0;
    wt_sha256(key, strlen(key), hash);
    unsigned rights = 0;
    for (size_t i = 0; i < keys->known.count; i++)
        if (strcmp(keys->known.items[i].hash, hash) == 0) rights |= keys->known.items[i].access;
    return rights;
}

struct wt_error *wt_keys_add(const char *path, enum wt_access access, char key[WT_KEY_BYTES]) {
    uint8_t bytes[RANDOM_BYTES];
    if (getrandom(bytes, sizeof bytes, 0) != (ssize_t)sizeof bytes)
        return wt_error_system("a key needs the kernel's random numbers");
    char *end = key + snprintf(key, WT_KEY_BYTES, "wtk_%s_", names[access]);
    for (size_t i = 0; i < sizeof bytes; i++) snprintf(end + 2 * i, 3, "%02x", bytes[i]);
    char hash[WT_SHA256_DIGITS + 1], date[32], last = '\n';
    wt_sha256(key, strlen(key), hash);
    strftime(date, sizeof date, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));

    const int fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    const off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    const bool added = size >= 0 && (!size || pread(fd, &last, 1, size - 1) == 1) &&
                       dprintf(fd, "%s%s %s %s\n", last == '\n' ? "" : "\n", names[access], hash, date) > 0 &&
                       fsync(fd) == 0;
    struct wt_error *error = added ? NULL : wt_error_system("cannot write to %s", path);
    if (fd >= 0) close(fd);
    return error;
}
