#ifndef WT_TESTS_AMD_SCENES_H
#define WT_TESTS_AMD_SCENES_H

#include "standin_hip.h"

#define CHECK(call) standin_require((call) == hipSuccess, #call)

/* Stubs, which are registered as "scale(float*)", "hang" and "fault". */
extern const char scale[1], hang[1], fault[1];

void play_scene(const char *name);
void play_calls(void);

#endif
