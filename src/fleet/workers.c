#include "fleet/workers.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct queue {
    struct wt_task *first, *last;
};

struct wt_workers {
    void (*work)(struct wt_task *task), (*finish)(struct wt_task *task);
    int done_fd; /* an eventfd: the loop has no locks, so no other thread may call it */
    struct event *on_done;

    pthread_mutex_t lock; /* guards the next three */
    struct queue waiting, done;
    bool stopping;
    pthread_cond_t submitted;

    size_t count;
    pthread_t threads[];
};

static void append(struct queue *queue, struct wt_task *task) {
    task->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = task;
    queue->last = task;
}

static void *run(void *argument) {
    struct wt_workers *workers = argument;
    pthread_mutex_lock(&workers->lock);
    while (!workers->stopping) {
        struct wt_task *task = workers->waiting.first;
        if (!task) {
            pthread_cond_wait(&workers->submitted, &workers->lock);
            continue;
        }
        workers->waiting.first = task->next;
        pthread_mutex_unlock(&workers->lock);
        workers->work(task);
        pthread_mutex_lock(&workers->lock);
        if (!workers->done.first) eventfd_write(workers->done_fd, 1);
        append(&workers->done, task);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

static void finish_all(struct wt_workers *workers, struct queue *queue) {
    pthread_mutex_lock(&workers->lock);
    struct wt_task *task = queue->first;
    queue->first = NULL;
    pthread_mutex_unlock(&workers->lock);
    for (struct wt_task *next; task; task = next) {
        next = task->next;
        workers->finish(task);
    }
}

static void take_done(evutil_socket_t fd, short events WT_UNUSED, void *argument) {
    struct wt_workers *workers = argument;
    eventfd_read(fd, &(eventfd_t){0});
    finish_all(workers, &workers->done);
}

struct wt_workers *wt_workers_start(struct event_base *loop, size_t count, void (*work)(struct wt_task *task),
                                    void (*finish)(struct wt_task *task)) {
    struct wt_workers *workers = calloc(1, sizeof *workers + count * sizeof *workers->threads);
    if (!workers) return NULL;
    workers->work = work;
    workers->finish = finish;
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->submitted, NULL);
    if ((workers->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) >= 0 &&
        (workers->on_done = event_new(loop, workers->done_fd, EV_READ | EV_PERSIST, take_done, workers)) &&
        event_add(workers->on_done, NULL) == 0)
        while (workers->count < count &&
               !(errno = pthread_create(&workers->threads[workers->count], NULL, run, workers)))
            workers->count++;
    if (workers->count == count) return workers;
    const int cause = errno;
    wt_workers_stop(workers);
    errno = cause;
    return NULL;
}

void wt_workers_submit(struct wt_workers *workers, struct wt_task *task) {
    pthread_mutex_lock(&workers->lock);
    append(&workers->waiting, task);
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_signal(&workers->submitted);
}

void wt_workers_stop(struct wt_workers *workers) {
    if (!workers) return;
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_broadcast(&workers->submitted);
    for (size_t i = 0; i < workers->count; i++) pthread_join(workers->threads[i], NULL);
    finish_all(workers, &workers->done);
    finish_all(workers, &workers->waiting);
    if (workers->on_done) event_free(workers->on_done);
    if (workers->done_fd >= 0) close(workers->done_fd);
    pthread_cond_destroy(&workers->submitted);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}
