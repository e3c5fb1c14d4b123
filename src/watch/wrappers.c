#include "watch/wrappers.h"

#include <fnmatch.h>
#include <string.h>

#include "watch/failures.h"
#include "watch/watcher.h"

/* CUDA 13.0 exports 674 functions. Of HIP 7.1's, fewer than 400 are wrapped. */
enum { CUDA_WRAPPERS = 1024, MAX_WRAPPERS = CUDA_WRAPPERS + 512 };

static struct wt_wrapper wrappers[MAX_WRAPPERS];
static struct pool {
    const size_t first, limit;
    _Atomic size_t count;
} pools[] = {[WT_API_CUDA] = {0, CUDA_WRAPPERS, 0}, [WT_API_HIP] = {CUDA_WRAPPERS, MAX_WRAPPERS, 0}};

/* The widest function has 15 integer arguments, and none has more than two that are floating-point. */
#define PARAMETERS                                                                                                     \
    uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t g, uint64_t h, uint64_t i,        \
        uint64_t j, uint64_t k, uint64_t l, uint64_t m, uint64_t n, uint64_t o, uint64_t p, uint64_t q, uint64_t r,    \
        double w, double x, double y, double z
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, w, x, y, z

typedef int any_function(PARAMETERS);

static inline bool is_passed_over(const struct wt_wrapper *wrapper) {
    return WT_RARELY(atomic_load_explicit(&wrapper->passed_over, memory_order_relaxed));
}

static inline int check(struct wt_wrapper *wrapper, int result) {
    if (result != WT_RESULT_SUCCESS && result != WT_RESULT_NOT_READY && !wt_self()->in_driver)
        wt_failure_log(wrapper->vendor, &wrapper->function, result);
    return result;
}

/* The index comes in a floating-point register, which leaves the other arguments where they are: a thunk is a jump. The
 * rest are the words that a handler gets. An inlined function would begin by copying all those that are on the stack.
 */
#define DISPATCH(name, ...)                                                                                            \
    __attribute__((noinline)) static int name(PARAMETERS, double index) {                                              \
        struct wt_wrapper *wrapper = &wrappers[(int)index];                                                            \
        bool *const nested = wrapper->rule && !is_passed_over(wrapper) ? &wt_self()->in_driver : NULL;                 \
        int result;                                                                                                    \
        if (nested && !*nested) {                                                                                      \
            *nested = true;                                                                                            \
            result = wrapper->rule->handle(wrapper, (const uint64_t[]){__VA_ARGS__});                                  \
            *nested = false;                                                                                           \
            if (wrapper->rule->form) return result;                                                                    \
        } else {                                                                                                       \
            result = ((any_function *)atomic_load_explicit(&wrapper->real, memory_order_relaxed))(ARGUMENTS);          \
            if (is_passed_over(wrapper) && result == WT_RESULT_SUCCESS) wt_watcher_note_passed_over(wrapper->vendor);  \
        }                                                                                                              \
        return check(wrapper, result);                                                                                 \
    }

DISPATCH(dispatch_cuda, a, b, c, d, e, f, g, h, i, j, k, l)
DISPATCH(dispatch_hip, a, b, c, d, e, f, g, h, i, j, k, l, m, n)

/* Applies `X` to the numbers below MAX_WRAPPERS, in base four but for the first digit. */
#define FOUR(X, n) X(n##0) X(n##1) X(n##2) X(n##3)
#define SIXTEEN(X, n) FOUR(X, n##0) FOUR(X, n##1) FOUR(X, n##2) FOUR(X, n##3)
#define SIXTY_FOUR(X, n) SIXTEEN(X, n##0) SIXTEEN(X, n##1) SIXTEEN(X, n##2) SIXTEEN(X, n##3)
#define QUARTER(X, n) SIXTY_FOUR(X, n##0) SIXTY_FOUR(X, n##1) SIXTY_FOUR(X, n##2) SIXTY_FOUR(X, n##3)
#define EACH(X) QUARTER(X, 0) QUARTER(X, 1) QUARTER(X, 2) QUARTER(X, 3) QUARTER(X, 4) QUARTER(X, 5)
#define VALUE(n) (((n) >> 8 & 0x700) | ((n) >> 6 & 0xc0) | ((n) >> 4 & 0x30) | ((n) >> 2 & 0xc) | ((n)&3))
#define DEFINE(n)                                                                                                      \
    static int thunk_##n(PARAMETERS) {                                                                                 \
        return (VALUE(0x##n) < CUDA_WRAPPERS ? dispatch_cuda : dispatch_hip)(ARGUMENTS, VALUE(0x##n));                 \
    }
#define LIST(n) thunk_##n,

EACH(DEFINE)
static any_function *const thunks[MAX_WRAPPERS] = {EACH(LIST)};

static size_t end_of(const struct pool *pool) { return wt_min(pool->first + pool->count, pool->limit); }

void *wt_wrappers_front(const struct wt_vendor *vendor, const void *address) {
    for (size_t i = pools[vendor->api].first, end = end_of(&pools[vendor->api]); i < end; i++) {
        const void *real = wrappers[i].real;
        if (real && (real == address || wrappers[i].front == address)) return wrappers[i].front;
    }
    return NULL;
}

void *wt_wrappers_original(const struct wt_vendor *vendor, const char *name) {
    for (size_t i = pools[vendor->api].first, end = end_of(&pools[vendor->api]); i < end; i++) {
        void *real = wrappers[i].real;
        if (real && strcmp(wrappers[i].function.name, name) == 0) return real;
    }
    return NULL;
}

const struct wt_wrapper_rule *wt_wrapper_rule_for(const struct wt_wrapper_rule *table, const char *stem) {
    for (const struct wt_wrapper_rule *rule = table; rule->pattern; rule++)
        if (rule->pattern[2] == stem[2] && fnmatch(rule->pattern, stem, 0) == 0) return rule;
    return NULL;
}

struct wt_wrapper *wt_wrappers_add(const struct wt_vendor *vendor, const char *name, const struct wt_wrapper_rule *rule,
                                   bool per_thread) {
    struct pool *pool = &pools[vendor->api];
    const size_t index = pool->first + pool->count++;
    if (index >= pool->limit) return NULL;
    struct wt_wrapper *wrapper = &wrappers[index];
    wrapper->vendor = vendor;
    wrapper->per_thread = per_thread;
    wrapper->rule = rule;
    wrapper->function.name = name;
    wrapper->function.category = rule ? rule->category : WT_CATEGORY_OTHER;
    wrapper->front = (void *)thunks[index];
    return wrapper;
}

static void review(struct wt_wrapper *wrapper) {
    if (wrapper->real && wrapper->rule && wt_watcher_passes_over(wrapper->vendor)) wrapper->passed_over = true;
}

void *wt_wrapper_publish(struct wt_wrapper *wrapper, void *real) {
    wrapper->real = real;
    review(wrapper);
    return wrapper->front;
}

void wt_wrappers_review(void) {
    for (const struct pool *pool = pools; pool < pools + WT_COUNT(pools); pool++)
        for (size_t i = pool->first, end = end_of(pool); i < end; i++) review(&wrappers[i]);
}
