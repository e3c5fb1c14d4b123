#include "base/dates.h"

#include <string.h>

#include "base/clock.h"

bool wt_parse_utc(const char *text, uint64_t *time_ns) {
    static const char *const forms[] = {"%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M",
                                        "%Y-%m-%d"};
    for (size_t i = 0; i < WT_COUNT(forms); i++) {
        struct tm parts = {0};
        const char *rest = strptime(text, forms[i], &parts);
        if (!rest || (*rest && strcmp(rest, "Z") != 0)) continue;
        const int day = parts.tm_mday;
        const time_t seconds = timegm(&parts);
        *time_ns = wt_min((uint64_t)seconds, UINT64_MAX / WT_SECOND) * WT_SECOND;
        return seconds >= 0 && parts.tm_mday == day;
    }
    return false;
}
