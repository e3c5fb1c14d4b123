#include "binary/arch.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/sums.h"

enum { LEAST_CC = 10, MOST_CC = 999 };

bool wt_arch_parse(const char *text, struct wt_arch *arch) {
    if (strncasecmp(text, "compute", strlen("compute")) == 0) text += strlen("compute");
    if (strncasecmp(text, "sm", strlen("sm")) == 0) text += strlen("sm");
    text += *text == '_';
    *arch = (struct wt_arch){0};
    for (; isdigit((unsigned char)*text) && arch->cc <= MOST_CC; text++) arch->cc = arch->cc * 10 + (*text - '0');
    if (*text == '.' && isdigit((unsigned char)text[1])) {
        arch->cc = arch->cc * 10 + (text[1] - '0');
        text += 2;
    }
    if (*text == 'a' || *text == 'f') arch->suffix = *text++;
    return !*text && arch->cc >= LEAST_CC && arch->cc <= MOST_CC;
}

static struct wt_figure name_with(const char *prefix, struct wt_arch arch) {
    struct wt_figure name;
    snprintf(name.text, sizeof name.text, "%s_%u%.1s", prefix, arch.cc, &arch.suffix);
    return name;
}

struct wt_figure wt_arch_name(struct wt_arch arch) {
    return name_with("sm", arch);
}

struct wt_figure wt_arch_virtual_name(struct wt_arch arch) {
    return name_with("compute", arch);
}

int wt_arch_compare(struct wt_arch a, struct wt_arch b) {
    return a.cc != b.cc ? wt_ascending(a.cc, b.cc) : a.suffix - b.suffix;
}

bool wt_arch_list_has(const char *list, struct wt_arch arch, bool *has) {
    *has = false;
    do {
        char item[24];
        struct wt_arch listed;
        const size_t length = strcspn(list, ",");
        if (length >= sizeof item) return false;
        *(char *)mempcpy(item, list, length) = '\0';
        if (!wt_arch_parse(item, &listed)) return false;
        *has |= listed.cc == arch.cc && (!listed.suffix || listed.suffix == arch.suffix);
        list += length;
    } while (*list++);
    return true;
}
