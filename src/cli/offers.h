/* What a command's help offers for a word that is being typed. */
#ifndef WT_CLI_OFFERS_H
#define WT_CLI_OFFERS_H

#include <stdio.h>

/* Prints a line for each offer. It cuts `help_text` up. `words` are those between the command and `text`. */
void wt_offers_print(FILE *out, char *help_text, int count, char **words, const char *text);

#endif
