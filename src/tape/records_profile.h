/* The records that the profiling engines make. All that records.h says of rows holds for them too.
 *
 * A measurement's number counts from 1 in its process. A file's is a hash of its bytes, the same in every process.
 */
#ifndef WT_TAPE_RECORDS_PROFILE_H
#define WT_TAPE_RECORDS_PROFILE_H

#include "base/common.h"

/* The topic of notes that say what an engine could not do, and the remedy. */
#define WT_PROFILE_TOPIC "profile"

enum wt_method {
    WT_METHOD_NONE,     /* it was chosen, and could not be measured */
    WT_METHOD_REPLAY,   /* one launch, run again for each pass while the job was held */
    WT_METHOD_LAUNCHES, /* successive launches of the job's own, one for each pass */
    WT_METHOD_SCOPE,    /* successive instances of a scope, one for each pass */
};

/* What the metric and instruction rows with its number are about. It follows them. Over its time the job did not run at
 * its own pace. */
struct wt_measurement {
    uint64_t start_ns, duration_ns;
    uint64_t measurement, device;
    uint64_t correlation;   /* of its last launch; absent for a scope */
    uint64_t thread, scope; /* that made that launch; the scope of a measured scope is itself */
    uint64_t shape;         /* with the name, grid, block and dynamic shared memory alone; 0 for a scope */
    uint64_t range;         /* string: the name of that scope */
    uint64_t method;        /* enum wt_method */
    uint64_t passes;
    uint64_t cold;   /* 1 if L2 was emptied before each pass */
    uint64_t reason; /* string: why a kernel was not replayed, as the end of "it was not replayed, because" */
};

struct wt_metric_value {
    uint64_t time_ns, measurement;
    uint64_t name;  /* string: the vendor's */
    uint64_t value; /* the bits of a double */
};

/* Warps that were seen at one instruction for one reason. Rows add up. */
struct wt_pc_sample {
    uint64_t time_ns; /* when they were read */
    uint64_t device;
    uint64_t measurement; /* whose replay they were taken in, at a higher rate; 0 for the job's own launches */
    uint64_t file;        /* the cubin, which need not be stored */
    uint64_t function;    /* string, mangled */
    uint64_t offset;      /* in the function */
    uint64_t reason;      /* string, as long_scoreboard; `selected` means that the warp issued */
    uint64_t samples;
    uint64_t not_issued; /* those of them in which the scheduler issued nothing */
};

/* What one instruction did in one launch. Instructions that never ran have no row. */
struct wt_instruction_counts {
    uint64_t time_ns, measurement;
    uint64_t file, function, offset;
    uint64_t executions;         /* by warps */
    uint64_t active_threads;     /* summed over those */
    uint64_t predicated_threads; /* those of them whose predicate held */
    uint64_t global_sectors, ideal_global_sectors;
    uint64_t shared_wavefronts, ideal_shared_wavefronts;
    uint64_t local_sectors;
    uint64_t divergent_branches;
};

/* A counter of the whole GPU over a short period. */
struct wt_pm_sample {
    uint64_t start_ns, duration_ns;
    uint64_t device;
    uint64_t name;  /* string: the vendor's */
    uint64_t value; /* the bits of a double */
};

/* A period in which a sampler ran. Rows add up. */
struct wt_sampling {
    uint64_t start_ns, duration_ns;
    uint64_t device;
    uint64_t engine;      /* string: pc or pm */
    uint64_t measurement; /* as in wt_pc_sample */
    uint64_t period;      /* between samples: for pc in cycles of each SM, for pm in nanoseconds */
    uint64_t samples;     /* stored */
    uint64_t dropped;     /* by the hardware; absent if some were, and it did not say how many */
    uint64_t foreign;     /* taken in code that is not the program's, and not stored */
};

enum wt_file_type { WT_FILE_CUBIN = 1, WT_FILE_SOURCE };

/* Part of a stored file: see tape/files.h. A file may be stored more than once. */
struct wt_file_part {
    uint64_t time_ns, file;
    uint64_t type;  /* enum wt_file_type */
    uint64_t path;  /* string: of a source, as its cubin's line table has it */
    uint64_t bytes; /* of the whole file */
    uint64_t offset;
    uint64_t data; /* string: one zstd frame, in base64 */
};

#endif
