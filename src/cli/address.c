#include "cli/address.h"

#include <stdio.h>
#include <string.h>

#include "base/units.h"

bool wt_address_split(const char *text, char host[WT_HOST_BYTES], uint64_t *port) {
    const char *colon = strrchr(text, ':'), *closing = *text == '[' ? strchr(text, ']') : NULL;
    if (colon && (closing ? colon < closing : colon != strchr(text, ':'))) colon = NULL;
    const char *start = text + !!closing, *end = closing ? closing : colon ? colon : strchr(text, '\0');
    snprintf(host, WT_HOST_BYTES, "%.*s", (int)(end - start), start);
    return start < end && end - start < WT_HOST_BYTES && !(closing && closing[1] && closing + 1 != colon) &&
           (!colon || (wt_parse_integer(colon + 1, port) && *port <= UINT16_MAX));
}
