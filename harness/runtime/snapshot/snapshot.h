/* The fork server: set-up happens once, and each run is a fork of that state with all of its threads. */
#ifndef GS_SNAPSHOT_H
#define GS_SNAPSHOT_H

#include "runtime/sched/sched.h"

/* server.c. These two take the snapshot, and return once in each run. In a series they also return in
 * the template, which then goes on with its set-up. They do nothing once a run has begun. */
void gs_snapshot(void);
void gs_snapshot_if_automatic(void);
/* The run becomes a template. It returns once in each fork, or at once if no fork would be a true copy. */
void gs_checkpoint(struct gs_thread *self);
/* Makes libc fill freed memory with a pattern. libc tidies its whole heap at this call, so it is made once,
 * before the fork. */
void gs_perturb_malloc(void);
/* Ends set-up in this process, which then follows the channel's plan. */
void gs_begin_run(void);

/* forkable.c */
/* Why a fork of this process would not be a true copy, or NULL. Notes the offsets of open files. */
const char *gs_why_not_forkable(void);
/* The same, but a file that is open for reading and writing is no obstacle unless it is locked. Many programs
 * open a database in their set-up that the runs never write to. */
const char *gs_begin_watching_files(void);
/* Names such a file if it has been changed or locked since, and else gives NULL. */
const char *gs_which_file_changed(void);
/* Puts back the offsets of open files. Forks share them, so a run would otherwise find them where the last
 * run left them. */
void gs_rewind_files(void);

/* events.c */
void gs_forget_event_descriptors(void);
/* Notes the state of an eventfd or an epoll. Returns false if a run could not be given the descriptor anew.
 */
bool gs_keep_event_descriptor(int fd);
/* Call it in a fresh fork. */
void gs_renew_event_descriptors(void);

/* pairs.c */
void gs_forget_pairs(void);
/* Notes one end of a pipe or a socket pair. Returns false if a run could not be given the descriptor anew. */
bool gs_keep_end_of_pair(int fd);
/* A descriptor that has been noted and whose other end has not, or -1. */
int gs_end_without_partner(void);
/* Call it in a fresh fork, before an epoll is renewed that may watch them. */
void gs_renew_pairs(void);

/* lender.c. Only a template calls these. */
enum gs_loan { GS_NOT_LENT, GS_IN_THE_RUN, GS_RUN_IS_OVER };
/* Like a fork and a wait for it: returns in the run, and then in the template with the run's wait status. */
enum gs_loan gs_run_in_lent_memory(int *status);
void gs_dismiss_lender(void);

/* revive.c */
/* The calling thread's record of restartable sequences, or NULL where glibc has none. */
struct rseq *gs_restartable_sequences(void);
void gs_prepare_revival(void);
/* Marks all other threads as dormant. Call it in a fresh fork, where the caller is the only kernel thread. */
void gs_mark_dormant(int old_tid);
/* Gives a dormant thread a kernel thread again, parked where it was. */
void gs_revive(struct gs_thread *thread);

#endif
