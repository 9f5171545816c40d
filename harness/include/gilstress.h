/* For native code that runs under gilstress: an embedding program, or a scenario's own threads.
 *
 * Link nothing. The functions are weak, and exist only while gilstress runs the program:
 *
 *     if (gilstress_name_thread)
 *         gilstress_name_thread("decoder");
 */
#ifndef GILSTRESS_H
#define GILSTRESS_H

#ifdef __cplusplus
extern "C" {
#endif

#define GILSTRESS_API __attribute__((weak, visibility("default")))

/* Ends set-up. It returns once in each run, with every thread as it was. Only the first call counts,
 * and only with --manual-snapshot or in a scenario. Hold the GIL if Python is running. */
GILSTRESS_API void gilstress_snapshot(void);

/* A scheduling point: here another thread may run first. */
GILSTRESS_API void gilstress_point(void);

/* The calling thread's name in reports. */
GILSTRESS_API void gilstress_name_thread(const char *name);

#ifdef __cplusplus
}
#endif

#endif
