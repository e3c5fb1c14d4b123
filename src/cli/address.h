/* The value of --listen. */
#ifndef WT_CLI_ADDRESS_H
#define WT_CLI_ADDRESS_H

#include "base/common.h"

enum { WT_HOST_BYTES = 256 };

/* Of "host", "host:port", "::1" or "[::1]:port". Without a port there, `port` stays. False for any other text. */
bool wt_address_split(const char *text, char host[WT_HOST_BYTES], uint64_t *port);

#endif
