/* What tells CUPTI 13.2 from 13.0: a subscriber has activity switches of its own. */
#include "standin.h"

void cuptiActivityEnable_v2(void);

void cuptiActivityEnable_v2(void) { standin_fatal("a subscriber's own activity switches were used"); }
