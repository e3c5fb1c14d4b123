/* Named configurations: the files of a collector's folder `configs`, read at each request. */
#ifndef WT_FLEET_CONFIGS_H
#define WT_FLEET_CONFIGS_H

#include "fleet/routes.h"

extern const struct wt_service wt_service_configs;

#endif
