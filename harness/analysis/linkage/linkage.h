/* What the dynamic loader did while modules were imported, from the log that it writes under LD_DEBUG. */
#ifndef GS_ANALYSIS_LINKAGE_LINKAGE_H
#define GS_ANALYSIS_LINKAGE_LINKAGE_H

#include "findings/finding.h"

#define LINKAGE_LOG_OPTIONS "files,scopes,reloc,bindings"

/* Strings point into the log. */
struct library {
    const char *path;
    const char *import;      /* the module whose import loaded it; NULL if it was there before */
    size_t root;             /* the library whose dlopen() brought it, which may be itself */
    bool global, deep, lazy; /* RTLD_GLOBAL, RTLD_DEEPBIND, and functions bound at their first call */
    bool examined;
    struct strings defined; /* sorted; see library_defines() */
};

struct binding {
    size_t user, supplier; /* libraries */
    const char *symbol;
};

struct linkage {
    struct library *libraries; /* in the order of loading */
    size_t library_count;
    struct binding *bindings;
    size_t binding_count;
};

/* loader_log.c */
/* Cuts `log` up, and borrows from it. */
struct linkage linkage_read(char *log);
void linkage_free(struct linkage *linkage);
/* These two read the library's file. */
bool library_defines(struct library *library, const char *symbol);
/* The first string among the library's read-only data that begins with `prefix`, or NULL. */
char *library_string(const struct library *library, const char *prefix);

/* story.c: puts what the loader did before the finding's story, and names a cause if the failing stack
 * supports one. `reversed` says how the reverse order went, and may be NULL. */
void tell_linkage(struct linkage *linkage, const struct strings *order, const char *reversed,
                  struct finding *finding);

/* The rest is private to this folder. */
struct link_analysis {
    struct linkage *linkage;
    const struct finding *finding;
    struct finding told; /* only its story and cause */
};

PRINTF_LIKE(3) void add_fact(struct link_analysis *analysis, const char *topic, const char *fact, ...);
const char *library_name(const struct link_analysis *analysis, size_t library);
/* Lists the first few names, as in "a, b and 3 more". */
char *name_some(const struct strings *names);
/* The innermost frame of the failing stack that is in `library` and has `function` in its name. Either may be
 * NULL, for any. */
const struct frame *failing_frame(const struct link_analysis *analysis, const char *library,
                                  const char *function);
bool is_allocator_symbol(const char *symbol);

void tell_allocators(struct link_analysis *analysis);
void tell_symbols(struct link_analysis *analysis);
void tell_registries(struct link_analysis *analysis);

#endif
