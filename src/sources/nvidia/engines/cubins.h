/* Keeps a copy of each cubin that is loaded, and stores those that rows refer to. */
#ifndef WT_SOURCES_NVIDIA_ENGINES_CUBINS_H
#define WT_SOURCES_NVIDIA_ENGINES_CUBINS_H

#include "base/common.h"

struct wt_loaded_cubin {
    struct wt_loaded_cubin *next;
    uint64_t id;
    bool wanted, stored; /* under the engines' lock */
    size_t size;
    uint8_t bytes[];
};

/* From now on, CUPTI names cubins as the tape does. */
void wt_cubins_listen(void);
/* The newest first. None is ever freed. */
const struct wt_loaded_cubin *wt_cubins_loaded(void);

/* The rest are under the engines' lock. */
void wt_cubins_want(uint64_t id);
void wt_cubins_store_wanted(void);
/* Older segments may be gone by the next window. */
void wt_cubins_forget_stored(void);

#endif
