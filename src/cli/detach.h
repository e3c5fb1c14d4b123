/* For the processes that run beside a job. */
#ifndef WT_CLI_DETACH_H
#define WT_CLI_DETACH_H

/* Whoever waits for the end of one of the job's pipes or sockets must not wait for us. So this closes every descriptor
 * from `first_fd` on, and gives the standard ones /dev/null. */
void wt_detach_descriptors(int first_fd);
/* A scheduler signals everything in the job at once, and the job's last records come after that. */
void wt_detach_signals(void);
/* Leaves the working directory free to be unmounted. */
void wt_detach_directory(void);

#endif
