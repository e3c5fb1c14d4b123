#include "config/rules.h"

#include <float.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/units.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

static const struct metric {
    const char *word;
    bool takes_name, needs_name;
    const char *unit; /* of an absolute threshold; NULL for a duration */
    bool needs_unit;
    const char *expected, *example;
    const char *guesses; /* what people may call it, between spaces */
} metrics[WT_METRIC_COUNT] = {
    [WT_METRIC_STEP] = {"step", true, false, NULL, true, "a duration such as 200ms, or a factor such as 1.5x",
                        "step > 1.5x", " time duration latency iteration iter scope range "},
    [WT_METRIC_LAUNCH_RATE] = {"launch_rate", false, false, "/s", false,
                               "launches a second such as 1000, or a factor such as 0.5x", "launch_rate < 0.5x",
                               " launches rate kernels throughput "},
    [WT_METRIC_UTILIZATION] = {"utilization", false, false, "%", true,
                               "a percentage such as 30%, or a factor such as 0.5x", "utilization < 30%",
                               " gpu gpu_util gpu_utilization usage busy "},
    [WT_METRIC_COUNTER] = {"counter", true, true, "", false, "a number such as 2.5, or a factor such as 2x",
                           "counter(loss) > 10", " metric value gauge "},
};

struct parser {
    const char *origin;
    char text[WT_RULE_TEXT_BYTES]; /* one rule */
    const char *at;
    struct wt_rule *rule;
};

static int count_characters(const char *text, size_t bytes) {
    int count = 0;
    for (size_t i = 0; i < bytes; i++) count += (text[i] & 0xc0) != 0x80;
    return count;
}

/* Underlines `length` bytes from where the parser stands. */
WT_PRINTF(3, 4) static struct wt_error *refuse(const struct parser *parser, size_t length, const char *format, ...) {
    char cause[3 * WT_RULE_TEXT_BYTES], tail[WT_RULE_TEXT_BYTES] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    for (int i = 1; i < count_characters(parser->at, length); i++) tail[i - 1] = '~';
    return wt_error_new(WT_ERROR_USAGE, "%s: %s\n  %s\n  %*s^%s", parser->origin, cause, parser->text,
                        count_characters(parser->text, (size_t)(parser->at - parser->text)), "", tail);
}

static void advance(struct parser *parser, size_t length) {
    parser->at += length;
    parser->at += strspn(parser->at, " ");
}

static size_t word_length(const char *text) { return strspn(text, LETTERS DIGITS "_-"); }
static size_t token_length(const char *text) { return strcspn(text, " "); }

/* ASCII only: in a Turkish locale, strcasecmp does not take I for i. */
static char fold(char c) { return (char)(c == '-' ? '_' : c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c); }

static bool is_word(const char *text, size_t length, const char *word) {
    size_t i = 0;
    while (i < length && fold(text[i]) == word[i]) i++;
    return i == length && !word[i];
}

static bool take_word(struct parser *parser, const char *word) {
    const size_t length = strspn(parser->at, LETTERS);
    if (!is_word(parser->at, length, word)) return false;
    advance(parser, length);
    return true;
}

static size_t edit_distance(const char *text, const char *word) {
    size_t row[WT_RULE_TEXT_BYTES], length = strlen(text);
    for (size_t i = 0; i <= length; i++) row[i] = i;
    for (; *word; word++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            const size_t best = wt_min(diagonal + (text[i - 1] != *word), wt_min(row[i], row[i - 1]) + 1);
            diagonal = row[i];
            row[i] = best;
        }
    }
    return row[length];
}

static struct wt_error *refuse_metric(const struct parser *parser, size_t length) {
    char word[WT_RULE_TEXT_BYTES] = "", spaced[WT_RULE_TEXT_BYTES + 2];
    for (size_t i = 0; i < length; i++) word[i] = fold(parser->at[i]);
    snprintf(spaced, sizeof spaced, " %s ", word);
    for (const struct metric *metric = metrics; length >= 3 && metric < metrics + WT_METRIC_COUNT; metric++)
        if (edit_distance(word, metric->word) <= 2 || strstr(metric->guesses, spaced) ||
            strncmp(word, metric->word, wt_min(length, strlen(metric->word))) == 0)
            return refuse(parser, length, "unknown measure '%.*s'; did you mean %s, as in '%s'?", (int)length,
                          parser->at, metric->word, metric->example);
    const char *known = "a rule starts with step, launch_rate, utilization or counter";
    if (!strspn(word, LETTERS)) return refuse(parser, token_length(parser->at), "%s", known);
    return refuse(parser, length, "%s; for a counter of the program's, write counter(%.*s)", known, (int)length,
                  parser->at);
}

static struct wt_error *parse_name(struct parser *parser, const struct metric *metric) {
    size_t length = 0;
    for (int depth = 0; !length || depth; length++) {
        if (!parser->at[length]) return refuse(parser, 1, "this parenthesis is not closed");
        depth += (parser->at[length] == '(') - (parser->at[length] == ')');
    }
    if (!metric->takes_name)
        return refuse(parser, length, "%s takes no name; write it as in '%s'", metric->word, metric->example);
    const char *first = parser->at + 1 + strspn(parser->at + 1, " "), *end = parser->at + length - 1;
    while (end > first && end[-1] == ' ') end--;
    if (end - first >= 2 && (*first == '"' || *first == '\'') && end[-1] == *first) first++, end--;
    if (first == end) return refuse(parser, length, "the name is empty");
    memcpy(parser->rule->name, first, (size_t)(end - first));
    advance(parser, length);
    return NULL;
}

static struct wt_error *parse_metric(struct parser *parser) {
    const size_t length = word_length(parser->at);
    const struct metric *metric = metrics;
    while (!is_word(parser->at, length, metric->word))
        if (++metric == metrics + WT_METRIC_COUNT) return refuse_metric(parser, length);
    parser->rule->metric = (enum wt_metric)(metric - metrics);
    advance(parser, length);
    if (*parser->at == '(') return parse_name(parser, metric);
    return metric->needs_name ? refuse(parser, 1, "%s needs a name, as in '%s'", metric->word, metric->example) : NULL;
}

static struct wt_error *parse_comparison(struct parser *parser) {
    static const char *const signs[] = {[WT_ABOVE] = ">", [WT_AT_LEAST] = ">=", [WT_BELOW] = "<", [WT_AT_MOST] = "<="};
    const size_t length = strspn(parser->at, "<>=!");
    for (size_t i = 0; i < WT_COUNT(signs); i++) {
        if (!is_word(parser->at, length, signs[i])) continue;
        parser->rule->comparison = (enum wt_relation)i;
        advance(parser, length);
        return NULL;
    }
    const bool is_counter = parser->rule->metric == WT_METRIC_COUNTER;
    if (is_counter && take_word(parser, "is")) {
        parser->rule->comparison = WT_NOT_FINITE;
        return take_word(parser, "nan")
                   ? NULL
                   : refuse(parser, token_length(parser->at), "expected 'is nan', which also catches infinity");
    }
    return refuse(parser, length ? length : token_length(parser->at), "expected %s, as in '%s'%s",
                  is_counter ? ">, < or 'is nan'" : "> or <", metrics[parser->rule->metric].example,
                  *parser->at ? "" : "; in a shell, put the rule in quotes");
}

/* Returns what follows the number, or NULL if there is none. */
static const char *read_number(const char *text, double *value) {
    const bool negative = *text == '-';
    text += *text == '-' || *text == '+';
    long double digits = 0, scale = 1;
    int exponent = 0, count = 0;
    for (bool fraction = false; strspn(text, DIGITS) || (*text == '.' && !fraction); text++) {
        fraction |= *text == '.';
        if (*text == '.') continue;
        digits = digits * 10 + (*text - '0');
        exponent -= fraction;
        count++;
    }
    const char *power = fold(*text) == 'e' ? text + 1 + (text[1] == '-' || text[1] == '+') : "";
    if (strspn(power, DIGITS)) {
        int written = 0;
        for (; strspn(power, DIGITS); power++) written = (int)wt_min(written * 10 + (*power - '0'), 1000);
        exponent += text[1] == '-' ? -written : written;
        text = power;
    }
    for (int i = 0; i < exponent || i < -exponent; i++) scale *= 10;
    digits = exponent < 0 ? digits / scale : digits * scale;
    if (!count || !(digits <= DBL_MAX)) return NULL;
    *value = (double)(negative ? -digits : digits);
    return text;
}

/* The length of a number with its unit, which may follow after a space. */
static size_t quantity_length(const char *text) {
    const size_t length = token_length(text);
    const char *next = text + length + strspn(text + length, " ");
    const bool has_unit = length && !strchr(DIGITS, text[length - 1]);
    return has_unit || !*next || strspn(next, DIGITS) || is_word(next, strspn(next, LETTERS), "for")
               ? length
               : (size_t)(next - text) + token_length(next);
}

static bool read_duration(const char *text, size_t length, uint64_t *ns) {
    char copy[WT_RULE_TEXT_BYTES];
    snprintf(copy, sizeof copy, "%.*s", (int)length, text);
    return wt_parse_duration(copy, ns);
}

static bool read_threshold(const char *text, size_t length, struct wt_rule *rule) {
    const struct metric *metric = &metrics[rule->metric];
    const char *unit = read_number(text, &rule->threshold), *end = text + length;
    if (!unit) return false;
    while (unit < end && *unit == ' ') unit++;
    const size_t unit_length = (size_t)(end - unit);
    if ((rule->relative = is_word(unit, unit_length, "x") || is_word(unit, unit_length, "×"))) return true;
    if (metric->unit) return unit_length ? is_word(unit, unit_length, metric->unit) : !metric->needs_unit;
    uint64_t ns;
    if (!read_duration(text, length, &ns)) return false;
    rule->threshold = (double)ns;
    return true;
}

/* Why the rule would hold always, or never; NULL if it can go either way. */
static const char *find_futility(const struct wt_rule *rule) {
    const bool upward = rule->comparison == WT_ABOVE || rule->comparison == WT_AT_LEAST;
    if (rule->relative && upward) return rule->threshold > 1 ? NULL : "after >, a factor must be above 1, such as 1.5x";
    if (rule->relative)
        return rule->threshold > 0 && rule->threshold < 1 ? NULL
                                                          : "after <, a factor must be between 0 and 1, such as 0.5x";
    if (rule->metric == WT_METRIC_COUNTER) return NULL;
    if (rule->threshold < 0 || (rule->threshold == 0 && rule->comparison == WT_BELOW))
        return "this measure is never below 0";
    if (rule->metric == WT_METRIC_UTILIZATION &&
        (rule->threshold > 100 || (rule->threshold == 100 && rule->comparison == WT_ABOVE)))
        return "utilization is never above 100%";
    return NULL;
}

static struct wt_error *parse_threshold(struct parser *parser) {
    const size_t length = quantity_length(parser->at);
    if (parser->rule->metric == WT_METRIC_COUNTER &&
        (is_word(parser->at, length, "nan") || is_word(parser->at, length, "inf")))
        return refuse(parser, length, "write 'counter(%s) is nan', which also catches infinity", parser->rule->name);
    if (!read_threshold(parser->at, length, parser->rule))
        return refuse(parser, length, "expected %s", metrics[parser->rule->metric].expected);
    const char *futility = find_futility(parser->rule);
    if (futility) return refuse(parser, length, "%s", futility);
    advance(parser, length);
    return NULL;
}

static struct wt_error *parse_hold(struct parser *parser) {
    const bool holds = take_word(parser, "for");
    if (holds) {
        const size_t length = quantity_length(parser->at);
        if (!read_duration(parser->at, length, &parser->rule->hold_ns))
            return refuse(parser, length, "expected a duration such as 5s");
        advance(parser, length);
    }
    if (!*parser->at) return NULL;
    return refuse(parser, token_length(parser->at), "expected %sthe rule's end; separate rules with ';'",
                  holds ? "" : "'for DURATION' or ");
}

static struct wt_error *parse_rule(struct parser *parser) {
    memcpy(parser->rule->text, parser->text, sizeof parser->text);
    struct wt_error *error = parse_metric(parser);
    if (!error) error = parse_comparison(parser);
    if (!error && parser->rule->comparison != WT_NOT_FINITE) error = parse_threshold(parser);
    return error ? error : parse_hold(parser);
}

/* Copies a rule without the blanks around it. Controls and the no-break space of pasted text become spaces, so that
 * the caret lines up. False if it does not fit. */
static bool copy_rule(const char *text, size_t length, char copy[WT_RULE_TEXT_BYTES]) {
    size_t count = 0, spaces = 0;
    for (size_t i = 0; i < length; i++) {
        const bool no_break = strncmp(text + i, "\xc2\xa0", 2) == 0;
        if (no_break || (unsigned char)text[i] <= ' ') {
            i += no_break;
            spaces += count > 0;
            continue;
        }
        if (count + spaces + 1 >= WT_RULE_TEXT_BYTES) return false;
        for (; spaces; spaces--) copy[count++] = ' ';
        copy[count++] = text[i];
    }
    return true;
}

struct wt_error *wt_rules_parse(const char *text, const char *origin, struct wt_rules *rules) {
    *rules = (struct wt_rules){0};
    for (size_t length; *text; text += length + (text[length] == ';')) {
        length = strcspn(text, ";");
        struct parser parser = {.origin = origin};
        parser.at = parser.text;
        if (!copy_rule(text, length, parser.text))
            return wt_error_new(WT_ERROR_USAGE, "%s: a rule has at most %d bytes; shorten the name with *\n  %s...",
                                origin, WT_RULE_TEXT_BYTES - 1, parser.text);
        if (!*parser.text) continue;
        if (rules->count == WT_MAX_RULES)
            return refuse(&parser, strlen(parser.text), "there can be at most %d rules", WT_MAX_RULES);
        parser.rule = &rules->items[rules->count++];
        struct wt_error *error = parse_rule(&parser);
        if (error) return error;
    }
    return NULL;
}

struct wt_error *wt_rules_check(const char *text, const char *origin) {
    struct wt_rules rules;
    struct wt_error *error = wt_rules_parse(text, origin, &rules);
    if (error || rules.count) return error;
    return wt_error_new(WT_ERROR_USAGE, "%s: there is no rule; write one such as '%s'", origin, metrics[0].example);
}
