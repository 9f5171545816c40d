/* All of this folder's work that is particular to a processor. One subfolder implements it for each.
 *
 * A translation is a copy of a basic block that also logs its accesses. It leaves registers, flags and the
 * stack as the original would, and in particular it pushes the program's own return addresses. So exceptions,
 * unwinding and longjmp() work, and a thread can go back to its own code between any two blocks. */
#ifndef GS_OBSERVE_MACHINE_H
#define GS_OBSERVE_MACHINE_H

#include "runtime/sched/sched.h"

#define GS_BLOCK_ROOM (64 << 10) /* No block's code or data takes more bytes than this. */
#define GS_STEP_ROOM 256         /* The same for a struct gs_step. */
#define GS_LOOKUP_SLOTS 65536

/* Where translations go. Code refers to all of it by relative addresses, so it lies within one mapping. */
struct gs_code_space {
    uint8_t *code, *data;          /* the next free byte for each; data includes code that runs rarely */
    uint8_t *ask, *ask_for_lookup; /* routines that call gs_cache_miss() */
    uint32_t lookup_era;           /* changes whenever the lookups are forgotten */
    uint16_t branch_count;         /* of backward branches until the next look for a spin */
    const uint8_t *lookups[GS_LOOKUP_SLOTS]; /* for jumps whose target is known only when they are made */
};

struct gs_block {
    uintptr_t address;    /* of the original */
    uint8_t *code;        /* NULL if it must run natively */
    uint8_t *lookup;      /* the code that recognises this address as a jump's target, once there is any */
    uint8_t *next_lookup; /* where that code goes for any other address */
    uint32_t lookup_era;  /* in which the lookup was last put to use */
    int library;
};

/* What a block is to log. */
enum gs_logging { GS_LOG_NOTHING, GS_LOG_ACCESSES, GS_LOG_OUR_CALLS };

/* How often an accessor may still be logged: a counter of one or two bytes. */
struct gs_allowance {
    uint32_t accessor; /* 0: it is not logged */
    void *counter;
    uint8_t width;
};

/* Translated code logs only while this is the `next` field of the access log. */
extern GS_THREAD_LOCAL int64_t *gs_log_cursor;

/* Loads the decoder. Returns NULL, or else why neither translation nor breakpoints can work. */
const char *gs_machine_start(void);

void gs_machine_clear_space(struct gs_code_space *space);
/* Returns NULL if the first instruction cannot be translated. */
uint8_t *gs_machine_translate(struct gs_code_space *space, uintptr_t address, enum gs_logging logging);
/* Makes a jump that has missed go straight to `code` from now on. */
void gs_machine_link(uint8_t *jump, const uint8_t *code);
void gs_machine_add_lookup(struct gs_code_space *space, struct gs_block *block);
void gs_machine_forget_lookups(struct gs_code_space *space);
/* Returns to a translation of its caller. Its argument is the space's `ask`. */
void gs_machine_enter(const uint8_t *ask);

/* A breakpoint is this one byte, which raises GS_BREAKPOINT_SIGNAL. */
extern const uint8_t gs_breakpoint_byte;

/* An instruction under a breakpoint, and the copies by which a thread gets past it. */
struct gs_step {
    uintptr_t address, next_address;
    uint8_t flags; /* enum gs_accessor_flag */
    uint16_t size; /* of its access */
    const uint8_t *go_on, *trap_after, *end;
    struct {
        int8_t base, index, borrowed;
        uint8_t scale;
        int64_t displacement;
    } operand;
};

/* A trap in code that we made. */
struct gs_trap {
    unsigned breakpoint;
    bool after;
    uintptr_t continuation;
};

/* Returns false if there is no instruction at `address` that accesses memory and can be copied. */
bool gs_machine_prepare_step(struct gs_step *step, uintptr_t address, unsigned breakpoint, uint8_t *room);
bool gs_machine_read_trap(uintptr_t address, struct gs_trap *trap);
/* The memory that the instruction is about to touch; for a call, its first argument. */
void *gs_machine_memory_of(const struct gs_step *step, const ucontext_t *context);
/* One of the step's copies has faulted. Puts the thread back before the original. */
void gs_machine_undo_step(const struct gs_step *step, ucontext_t *context);
uintptr_t gs_machine_position(const ucontext_t *context);
void gs_machine_move_to(ucontext_t *context, uintptr_t address);

/* The rest of this folder gives the following to the subfolder. */

/* Where a thread that wants to run `address` goes on. `jump` is the one to link, or NULL for a lookup. */
uintptr_t gs_cache_miss(uintptr_t address, uint8_t *jump);
/* The translation of an address in the library that is being translated, if there is one yet. */
const uint8_t *gs_cache_find(uintptr_t address);
/* `constant` is the address that the accessor touches, if that is part of the instruction; else 0. */
struct gs_allowance gs_cache_add_accessor(struct gs_accessor accessor, uintptr_t constant);
/* The breakpoint that a translation of this instruction must have traps for, or -1. */
int gs_breakpoint_at(uintptr_t address);

#endif
