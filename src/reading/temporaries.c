#include <unistd.h>

#include "reading/reader.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct wt_reader *first;

static void acquire(void) { pthread_mutex_lock(&lock); }

static void release(void) { pthread_mutex_unlock(&lock); }

static void give_up_tape(struct wt_reader *reader) {
    (reader->opener == getpid() ? wt_import_remove : wt_import_leave)(&reader->import);
}

__attribute__((constructor)) static void keep_lock_across_fork(void) { pthread_atfork(acquire, release, release); }

__attribute__((destructor)) static void give_up_all(void) {
    acquire();
    for (struct wt_reader *reader = first; reader; reader = reader->next_temporary) give_up_tape(reader);
    first = NULL;
    release();
}

void wt_temporaries_add(struct wt_reader *reader) {
    acquire();
    reader->next_temporary = first;
    first = reader;
    release();
}

void wt_temporaries_remove(struct wt_reader *reader) {
    acquire();
    struct wt_reader **link = &first;
    while (*link && *link != reader) link = &(*link)->next_temporary;
    if (*link) *link = reader->next_temporary;
    release();
    give_up_tape(reader);
}
