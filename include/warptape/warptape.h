/* warptape's C API. This is the header to include; each part documents itself, and docs/c-api.md is the guide.
 *
 *   record.h    recording, scopes, marks, counters and trace windows      -lwarptape
 *   listen.h    typed GPU records and CUDA's callbacks, in the process    -lwarptape
 *   read.h      a recording's report and tables                           -lwarptape-read
 *   inspect.h   the kernels of a CUDA binary, and their SASS              -lwarptape-read
 *
 * It compiles as C99 and C++11, and needs no CUDA header. Later releases only add: functions, enumerated values, and
 * fields at the end of a struct that begins with its size.
 */
#ifndef WARPTAPE_WARPTAPE_H
#define WARPTAPE_WARPTAPE_H

#include "common.h"
#include "inspect.h"
#include "listen.h"
#include "read.h"
#include "record.h"

#endif
