/* No message here quotes the address: where it cannot be parsed, any part of it may be a password. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/environment.h"
#include "warehouse/clickhouse.h"

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define AT(member) offsetof(struct wt_clickhouse, member)

static const struct {
    const char *prefix;
    size_t offset, capacity;
} parameters[] = {
    {"database=", AT(database), WT_CLICKHOUSE_NAME_BYTES},
    {"cluster=", AT(cluster), WT_CLICKHOUSE_NAME_BYTES},
    {"user=", AT(user), WT_CLICKHOUSE_SECRET_BYTES},
    {"password=", AT(password), WT_CLICKHOUSE_SECRET_BYTES},
};

static struct wt_error *refuse(const char *cause) {
    return wt_error_new(WT_ERROR_USAGE,
                        "ClickHouse's address %s; write it as "
                        "http://[USER[:PASSWORD]@]HOST:PORT[,HOST:PORT...][/?database=NAME&cluster=NAME], "
                        "with any special character of a password as %%XX",
                        cause);
}

static bool decode(const char *text, size_t length, char *out, size_t capacity) {
    size_t count = 0;
    for (size_t i = 0; i < length && count < capacity; i++) {
        const bool escaped = text[i] == '%' && i + 2 < length && isxdigit((unsigned char)text[i + 1]) &&
                             isxdigit((unsigned char)text[i + 2]);
        out[count] = (char)(escaped ? strtol((char[]){text[i + 1], text[i + 2], 0}, NULL, 16) : text[i]);
        if (iscntrl((unsigned char)out[count++])) return false;
        i += escaped ? 2 : 0;
    }
    if (count < capacity) out[count] = '\0';
    return count < capacity;
}

/* Where the hosts begin. */
static const char *skip_credentials(const char *authority) {
    const char *at = memrchr(authority, '@', strcspn(authority, "/?"));
    return at ? at + 1 : authority;
}

static bool parse_credentials(const char *text, size_t length, struct wt_clickhouse *clickhouse) {
    const size_t user = wt_min(strcspn(text, ":"), length);
    return decode(text, user, clickhouse->user, sizeof clickhouse->user) &&
           (user == length ||
            decode(text + user + 1, length - user - 1, clickhouse->password, sizeof clickhouse->password));
}

static bool is_host(const char *text, size_t length) {
    size_t name = strspn(text, WORD ".-");
    if (*text == '[') {
        name = 1 + strspn(text + 1, "0123456789abcdefABCDEF:.");
        if (text[name++] != ']') return false;
    }
    const size_t digits = text[name] == ':' ? strspn(text + name + 1, "0123456789") : 0;
    return name && name < 256 && digits <= 5 && name + (digits ? 1 + digits : 0) == length;
}

static struct wt_error *parse_hosts(const char *scheme, const char **text, struct wt_clickhouse *clickhouse) {
    for (;; ++*text) {
        const size_t length = strcspn(*text, ",/?");
        if (!is_host(*text, length)) return refuse("has a host or a port that is not valid");
        struct wt_clickhouse_server server;
        snprintf(server.url, sizeof server.url, "%s%.*s", scheme, (int)length, *text);
        if (!WT_PUSH(&clickhouse->servers, server)) return wt_error_no_memory();
        if (*(*text += length) != ',') return NULL;
    }
}

static struct wt_error *parse_parameters(const char *text, struct wt_clickhouse *clickhouse) {
    if (*text == '/') text++;
    if (*text && *text != '?') return refuse("has a path");
    while (*text) {
        const size_t length = strcspn(++text, "&");
        size_t i = 0;
        while (i < WT_COUNT(parameters) && strncmp(text, parameters[i].prefix, strlen(parameters[i].prefix)) != 0) i++;
        if (i == WT_COUNT(parameters)) return refuse("has a parameter other than database, cluster, user and password");
        const size_t prefix = strlen(parameters[i].prefix);
        if (!decode(text + prefix, length - prefix, (char *)clickhouse + parameters[i].offset, parameters[i].capacity))
            return refuse("has a parameter that is too long, or holds a control character");
        text += length;
    }
    const char *database = clickhouse->database, *cluster = clickhouse->cluster;
    if (!*database || isdigit((unsigned char)*database) || database[strspn(database, WORD)] ||
        cluster[strspn(cluster, WORD "-")])
        return refuse("names a database or a cluster with more than letters, digits and _");
    return NULL;
}

struct wt_error *wt_clickhouse_parse(const char *address, struct wt_clickhouse *clickhouse) {
    *clickhouse = (struct wt_clickhouse){.database = "warptape", .user = "default"};
    const char *scheme = strncmp(address, "https://", strlen("https://")) == 0 ? "https://" : "http://";
    if (strncmp(address, scheme, strlen(scheme)) != 0) return refuse("must begin with http:// or https://");
    const char *password = getenv(WT_CLICKHOUSE_PASSWORD_VARIABLE);
    if (password && (strpbrk(password, "\r\n") || strlen(password) >= sizeof clickhouse->password))
        return wt_error_new(WT_ERROR_USAGE, WT_CLICKHOUSE_PASSWORD_VARIABLE " must be one line of at most 255 bytes");
    if (password) memcpy(clickhouse->password, password, strlen(password) + 1);
    const char *authority = address + strlen(scheme), *rest = skip_credentials(authority);
    if (rest > authority && !parse_credentials(authority, (size_t)(rest - 1 - authority), clickhouse))
        return refuse("has a user or a password that is too long, or holds a control character");
    struct wt_error *error = parse_hosts(scheme, &rest, clickhouse);
    return error ? error : parse_parameters(rest, clickhouse);
}

static void hide(char *address) {
    char *authority = strstr(address, "://");
    const size_t length = authority ? (size_t)(skip_credentials(authority + 3) - (authority + 3)) : 0;
    for (char *password; (password = strstr(address, "password="));) memset(password, 'x', strcspn(password, "&"));
    if (length) memset(authority + 3, 'x', length - 1);
}

/* It refuses nothing, as the parser of arguments would quote what it refused. */
static bool take_argument(const char *text, void *field) {
    static char *copy;
    free(copy);
    *(const char **)field = (copy = strdup(text)) ? copy : text;
    if (copy) hide((char *)text);
    return true;
}

const struct wt_value wt_value_clickhouse = {take_argument, "an address such as http://localhost:8123"};

struct wt_error *wt_clickhouse_check_not_meant(const char *directory) {
    if (!directory || !strstr(directory, "://")) return NULL;
    return wt_error_new(WT_ERROR_USAGE, "that is an address and no directory; ClickHouse's goes after --clickhouse");
}

const char *wt_clickhouse_of_environment(void) { return wt_variable(WT_CLICKHOUSE_VARIABLE, NULL); }
