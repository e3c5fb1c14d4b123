/* The commands. Each takes the arguments from its own name on, and returns the process's exit status. */
#ifndef WT_CLI_COMMANDS_H
#define WT_CLI_COMMANDS_H

#include "base/error.h"

enum { WT_EXIT_FAILED = 1, WT_EXIT_USAGE = 2 };

int wt_command_record(int argc, char **argv);
int wt_command_profile(int argc, char **argv);
int wt_command_metrics(int argc, char **argv);
int wt_command_watch(int argc, char **argv);
int wt_command_report(int argc, char **argv);
int wt_command_diff(int argc, char **argv);
int wt_command_check(int argc, char **argv);
int wt_command_view(int argc, char **argv);
int wt_command_export(int argc, char **argv);
int wt_command_inspect(int argc, char **argv);
int wt_command_last(int argc, char **argv);
int wt_command_import(int argc, char **argv);
int wt_command_serve(int argc, char **argv);
int wt_command_push(int argc, char **argv);
int wt_command_sender(int argc, char **argv);
int wt_command_ctl(int argc, char **argv);
int wt_command_monitor(int argc, char **argv);
int wt_command_fleet(int argc, char **argv);
int wt_command_doctor(int argc, char **argv);
int wt_command_completions(int argc, char **argv);
int wt_command_complete(int argc, char **argv);
int wt_command_writer(int argc, char **argv);
int wt_command_errand(int argc, char **argv);

/* Whether `warptape --help` lists it. */
bool wt_command_is_public(const char *name);
/* Prints the error, frees it, and returns the exit status that goes with it. */
int wt_command_fail(struct wt_error *error);

#endif
