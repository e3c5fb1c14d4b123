/* Changes to an input that keep most of its sense: to a number, a word, a line, or a few bytes. */
#ifndef WT_TESTS_FUZZ_MUTATE_H
#define WT_TESTS_FUZZ_MUTATE_H

#include "base/common.h"

/* Returns the new size. The same seed makes the same changes. */
size_t fuzz_mutate(uint8_t *data, size_t size, size_t capacity, uint64_t seed);

#endif
