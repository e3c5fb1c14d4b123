#include "sources/host/command_line.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* An argument may be a whole script (sh -c, python -c) or JSON, so it is read word by word. */
#define SEPARATORS " \t\r\n,;&?(){}[]\"'"

static bool contains(const char *text, size_t length, const char *part, bool must_end_word) {
    const size_t size = strlen(part);
    for (size_t i = 0; i + size <= length; i++)
        if (strncasecmp(text + i, part, size) == 0 &&
            (!must_end_word || i + size == length || !islower((unsigned char)text[i + size])))
            return true;
    return false;
}

static bool is_secret_name(const char *name, size_t length) {
    /* These end a word, so that --max-tokens, --tokenizer, --keypoints and --author keep their values. */
    static const char *const endings[] = {"token", "key", "auth", "pass", "pwd", "sig", "bearer"};
    static const char *const anywhere[] = {"secret", "passw", "passphrase", "credential", "authorization", "signature"};
    for (size_t i = 0; i < WT_COUNT(endings); i++)
        if (contains(name, length, endings[i], true)) return true;
    for (size_t i = 0; i < WT_COUNT(anywhere); i++)
        if (contains(name, length, anywhere[i], false)) return true;
    return false;
}

static bool is_token(const char *word, size_t length) {
    static const char *const prefixes[] = {"hf_",   "sk-",  "ghp_", "gho_", "ghs_",   "github_pat_", "glpat-", "xoxb-",
                                           "xoxp-", "AKIA", "ASIA", "AIza", "nvapi-", "eyJ",         "wtk_",   "gpfl_"};
    /* A file such as hf_finetune_llama_model.py has a dot, which only a JSON web token does too. */
    if (length < 20 || (memchr(word, '.', length) && *word != 'e')) return false;
    for (size_t i = 0; i < WT_COUNT(prefixes); i++)
        if (strncmp(word, prefixes[i], strlen(prefixes[i])) == 0) return true;
    return false;
}

static void hide(struct wt_command_line *line) { wt_bytes_append(&line->text, "***", 3); }

/* Hides the password in scheme://user:password@host, or a user alone, which is often a token. Returns where the
 * '@' is, or NULL if the word is no such URL. A password may hold any separator but a blank. */
static const char *add_credentials(struct wt_command_line *line, const char *word, size_t name_length) {
    if (strncmp(word + name_length, "://", 3) != 0) return NULL;
    const char *user = word + name_length + 3, *at = memrchr(user, '@', strcspn(user, " \t\r\n"));
    if (!at) return NULL;
    const char *colon = memchr(user, ':', (size_t)(at - user));
    wt_bytes_append(&line->text, word, (size_t)((colon ? colon + 1 : user) - word));
    hide(line);
    return at;
}

/* Where a secret that starts at `value` ends: at its closing quote, or else at a blank or with the argument. */
static const char *skip_secret(const char *value, char quote, bool to_the_end) {
    if (quote) return strchrnul(value, quote);
    return value + (to_the_end ? strlen(value) : strcspn(value, " \t\r\n"));
}

/* Adds the word at `word`, and returns what follows it. */
static const char *add_word(struct wt_command_line *line, const char *argument, const char *word) {
    const size_t length = strcspn(word, SEPARATORS), name_length = wt_min(strcspn(word, "=:"), length);
    const char *after = word + length, *value = word + name_length + 1;
    const char *host = add_credentials(line, word, name_length);
    line->secret_follows = false;
    if (host) return host;
    const bool assigns = name_length < length;
    if (assigns && is_secret_name(word, name_length)) {
        wt_bytes_append(&line->text, word, name_length + 1);
        if ((line->secret_follows = value == after && *after)) return after;
        hide(line);
        return skip_secret(value, 0, word == argument && *word == '-');
    }
    /* The value may be an assignment itself, as in --export=API_KEY=x. */
    if (assigns) {
        wt_bytes_append(&line->text, word, name_length + 1);
        return value;
    }
    if (is_token(word, length))
        hide(line);
    else
        wt_bytes_append(&line->text, word, length);
    const char *next = after + strspn(after, " \t\"'");
    line->secret_follows = (*word == '-' || *next == '=' || *next == ':') && is_secret_name(word, length);
    return after;
}

static void add_argument(struct wt_command_line *line, const char *argument) {
    if (line->secret_follows && strncmp(argument, "--", 2) != 0) {
        line->secret_follows = false;
        hide(line);
        return;
    }
    line->secret_follows = false;
    for (const char *at = argument; *at;) {
        const size_t gap = strspn(at, line->secret_follows ? " \t\"'=:" : SEPARATORS);
        wt_bytes_append(&line->text, at, gap);
        at += gap;
        if (!*at) break;
        if (!line->secret_follows || strncmp(at, "--", 2) == 0) {
            at = add_word(line, argument, at);
            continue;
        }
        /* In `Authorization: Bearer x`, the secret is the word after the next. */
        line->secret_follows = strncasecmp(at, "bearer ", 7) == 0 || strncasecmp(at, "basic ", 6) == 0;
        const bool quoted = !line->secret_follows && gap && (at[-1] == '"' || at[-1] == '\'');
        hide(line);
        at = skip_secret(at, (char)(quoted ? at[-1] : 0), false);
    }
}

void wt_command_line_add(struct wt_command_line *line, const char *argument) {
    struct wt_command_line safe = {.secret_follows = line->secret_follows};
    add_argument(&safe, argument);
    line->secret_follows = safe.secret_follows;
    line->text.failed |= safe.text.failed;
    /* Quoted as a shell would need it. */
    const bool quoted = !*argument || strpbrk(argument, " \t\r\n;&|<>()$`\\\"'");
    if (line->text.count) wt_bytes_append(&line->text, " ", 1);
    wt_bytes_append(&line->text, "'", quoted);
    for (size_t i = 0; i < safe.text.count; i++) {
        if (safe.text.items[i] == '\'') wt_bytes_append(&line->text, "'\\'", 3);
        wt_bytes_append(&line->text, &safe.text.items[i], 1);
    }
    wt_bytes_append(&line->text, "'", quoted);
    free(safe.text.items);
}
