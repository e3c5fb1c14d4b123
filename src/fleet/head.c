#include "fleet/head.h"

#include <event2/http.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

/* The length up to the empty line, or 0 without one. Like libevent, it takes a line feed alone for a line's end. */
static size_t find_end(const char *text, size_t from, size_t size) {
    for (size_t at = wt_max(from, 2); at < size; at++)
        if (text[at] == '\n' && text[at - 1 - (text[at - 1] == '\r')] == '\n') return at;
    return 0;
}

static void parse(char *text, struct evkeyvalq *headers) {
    TAILQ_INIT(headers);
    strsep(&text, "\n"); /* the request line */
    for (char *value; (value = strsep(&text, "\n"));) {
        const char *name = strsep(&value, ":");
        if (!value) continue;
        value += strspn(value, " \t");
        for (size_t length = strlen(value); length && strchr(" \t\r", value[length - 1]);) value[--length] = '\0';
        evhttp_add_header(headers, name, value);
    }
}

bool wt_head_add(struct wt_head *head, struct evbuffer *input, size_t size, struct evkeyvalq *headers) {
    if (!size || wt_head_is_too_long(head)) return false;
    struct evbuffer_ptr start;
    evbuffer_ptr_set(input, &start, evbuffer_get_length(input) - size, EVBUFFER_PTR_SET);
    size = wt_min(size, WT_HEAD_BYTES + 1 - head->bytes);
    const size_t before = head->text.count;
    char *added = (char *)wt_bytes_extend(&head->text, size);
    if (!added || (head->text.failed = evbuffer_copyout_from(input, &start, added, size) != (ev_ssize_t)size))
        return false;
    head->bytes += size;
    char *text = added - before;
    const size_t end = head->whole ? 0 : find_end(text, before, before + size);
    size_t head_lines = 0;
    for (size_t at = before; at < before + size; at++) {
        head->lines += text[at] == '\n';
        if (at == end) head_lines = head->lines;
    }
    const bool completed = end && head_lines <= WT_HEAD_LINES;
    if (completed) {
        text[end] = '\0';
        parse(text, headers);
    }
    if ((head->whole |= completed)) {
        free(head->text.items);
        head->text = (struct wt_bytes){0};
    }
    return completed;
}

void wt_head_reset(struct wt_head *head) {
    free(head->text.items);
    *head = (struct wt_head){0};
}
