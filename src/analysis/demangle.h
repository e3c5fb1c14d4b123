/* C++ symbols as their source spelled them. */
#ifndef WT_ANALYSIS_DEMANGLE_H
#define WT_ANALYSIS_DEMANGLE_H

/* A text for the caller to free: the symbol itself if it is not C++, or is too long for the demangler (1,024 bytes
 * with GCC's). NULL when out of memory. */
char *wt_demangle(const char *symbol);

#endif
