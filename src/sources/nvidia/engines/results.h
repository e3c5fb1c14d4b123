/* What the engines have to say: rows for the tape, and notes on what they could not do. Under the engines' lock. */
#ifndef WT_SOURCES_NVIDIA_ENGINES_RESULTS_H
#define WT_SOURCES_NVIDIA_ENGINES_RESULTS_H

#include "ring/parcel.h"
#include "sources/nvidia/engines/metric_set.h"

/* As a recording begins, with the engines that it runs. */
void wt_results_begin(unsigned engines);
/* Says which of them yielded nothing. */
void wt_results_end(void);
/* Those that have not failed. From any thread. */
unsigned wt_results_engines(void);
void wt_results_yielded(enum wt_engine engine);

/* The parcel in which a row's strings are numbered. Adding the row may send it, so ask for them again each time. */
struct wt_parcel *wt_results_parcel(void);
uint64_t wt_results_string(const char *text);
void wt_results_add(enum wt_kind kind, const void *row);
/* Waits a while for room, and otherwise counts the rows as lost. */
void wt_results_send(void);

/* Numbers a measurement that begins now on this thread. */
struct wt_measurement wt_results_measurement(uint32_t device, enum wt_method method);

/* Each text is noted once. */
void wt_results_note(const char *format, ...) WT_PRINTF(1, 2);
/* True for success. Otherwise it notes the cause and the remedy, and switches the engine off. */
bool wt_results_check(enum wt_engine engine, uint32_t device, CUptiResult result);
/* That for wt_metrics_init, and for a set that is left empty. */
bool wt_results_metrics(struct wt_metrics *metrics, enum wt_engine engine, uint32_t device, const char *chip);
void wt_results_give_up(enum wt_engine engine);

#endif
