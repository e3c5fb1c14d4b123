#ifndef WARPTAPE_READ_H
#define WARPTAPE_READ_H

#include "common.h"

#endif
