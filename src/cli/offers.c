#include "cli/offers.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

enum { MOST_ROWS = 128 };

/* An indented line of help: "-o, --output DIR  where it goes", or "status  how it stands". */
struct row {
    const char *letter, *name, *value; /* the first and last may be NULL */
    char *meaning;
};

struct help {
    struct row rows[MOST_ROWS];
    size_t count;
};

/* The word so far. Its first `kept` bytes, as in "--color=" or "pc,", go before each offer. */
struct typed {
    const char *text;
    size_t kept;
    FILE *out;
};

static bool read_row(char *line, struct row *row) {
    if (*line != ' ') return false;
    line += strspn(line, " ");
    *row = (struct row){0};
    if (line[0] == '-' && line[1] && strncmp(line + 2, ", ", 2) == 0) {
        row->letter = strsep(&line, ",");
        line++;
    }
    row->name = strsep(&line, " ");
    if (line && *line != ' ') row->value = strsep(&line, " ");
    if (!line) return false;
    row->meaning = line + strspn(line, " ");
    return *row->name == '-' || !row->value; /* examples have single spaces */
}

static void offer(struct typed typed, const char *word, size_t length, const char *meaning) {
    const char *start = typed.text + typed.kept;
    if (strlen(start) > length || strncmp(word, start, strlen(start)) != 0) return;
    fprintf(typed.out, "%.*s%.*s%s%s\n", (int)typed.kept, typed.text, (int)length, word, *meaning ? "\t" : "", meaning);
}

static void offer_rows(const struct help *help, struct typed typed, bool flags) {
    for (const struct row *row = help->rows; row < help->rows + help->count; row++)
        if ((*row->name == '-') == flags) offer(typed, row->name, strlen(row->name), row->meaning);
}

static const struct row *find_flag(const struct help *help, const char *word) {
    const size_t length = strcspn(word, "=");
    for (const struct row *row = help->rows; row < help->rows + help->count; row++)
        if (row->value && ((strlen(row->name) == length && strncmp(row->name, word, length) == 0) ||
                           (row->letter && strcmp(row->letter, word) == 0)))
            return row;
    return NULL;
}

/* The words of a meaning that ends in "a, b or c", or has that before a semicolon. */
static void offer_alternatives(char *meaning, struct typed typed) {
    meaning[strcspn(meaning, ";")] = '\0';
    const char *last = strrchr(meaning, ' ');
    if (!last || last - meaning < 4 || strncmp(last - 3, " or", 3) != 0 || !islower(last[-4])) return;
    offer(typed, last + 1, strlen(last + 1), "");
    for (const char *end = last - 3;;) {
        const char *start = end;
        while (start > meaning && islower(start[-1])) start--;
        offer(typed, start, (size_t)(end - start), "");
        if (start - meaning < 3 || start[-2] != ',') return;
        end = start - 2;
        const char *remark = end[-1] == ')' ? memrchr(meaning, '(', (size_t)(end - meaning)) : NULL;
        if (remark && remark > meaning) end = remark - 1;
    }
}

static void offer_values(const struct help *help, const struct row *flag, struct typed typed) {
    const char *comma = strrchr(typed.text, ',');
    if (comma && strcmp(flag->value, "LIST") == 0) typed.kept = (size_t)(comma + 1 - typed.text);
    if (strcmp(flag->name, "--format") == 0) {
        offer_rows(help, typed, false);
    } else if (strchr(flag->value, '|')) {
        for (const char *choice = flag->value; *choice; choice += *choice == '|') {
            const size_t length = strcspn(choice, "|");
            offer(typed, choice, length, "");
            choice += length;
        }
    } else {
        offer_alternatives(flag->meaning, typed);
    }
}

/* Whether a verb, a question or the like is among the words already. */
static bool has_chosen(const struct help *help, int count, char **words) {
    for (int i = 0; i < count; i++)
        for (const struct row *row = help->rows; row < help->rows + help->count; row++)
            if (*row->name != '-' && strcmp(row->name, words[i]) == 0) return true;
    return false;
}

/* bash makes three words of "--color=auto". */
static void complete(const struct help *help, int count, char **words, const char *text, FILE *out) {
    const bool at_equals = strcmp(text, "=") == 0;
    if (count > 1 && strcmp(words[count - 1], "=") == 0) count--;
    const struct row *flag = count && !strchr(words[count - 1], '=') ? find_flag(help, words[count - 1]) : NULL;
    const char *equals = strchr(text, '=');
    if (flag)
        offer_values(help, flag, (struct typed){text + at_equals, 0, out});
    else if (equals && (flag = find_flag(help, text)))
        offer_values(help, flag, (struct typed){text, (size_t)(equals + 1 - text), out});
    else if (*text == '-' || !(find_flag(help, "--format") || has_chosen(help, count, words)))
        offer_rows(help, (struct typed){text, 0, out}, *text == '-');
}

void wt_offers_print(FILE *out, char *help_text, int count, char **words, const char *text) {
    struct help help = {0};
    for (char *line; help.count < MOST_ROWS && (line = strsep(&help_text, "\n"));)
        help.count += read_row(line, &help.rows[help.count]);
    complete(&help, count, words, text, out);
}
