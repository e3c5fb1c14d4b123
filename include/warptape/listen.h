#ifndef WARPTAPE_LISTEN_H
#define WARPTAPE_LISTEN_H

#include "common.h"

#endif
