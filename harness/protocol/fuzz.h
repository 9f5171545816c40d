/* What a fuzzer's bytes mean, and what it learns from a run. docs/fuzzing.md has the same for users.
 *
 * An input is a list of rules. Each names a place and says what to force there, whatever the other rules do,
 * so that a change to one leaves the rest meaningful. The empty input is the default schedule. */
#ifndef GS_PROTOCOL_FUZZ_H
#define GS_PROTOCOL_FUZZ_H

#include <stdbool.h>
#include <stdint.h>

#define GS_MAX_RULES 64

/* Corpora hold these numbers, so they never change. The field has room for 7 too, which does nothing. */
enum gs_rule_kind {
    GS_RULE_SWITCH,    /* argument: which of the other threads runs */
    GS_RULE_STALL,     /* argument: which of a few lengths */
    GS_RULE_COLLECT,   /* argument: GS_FULL_COLLECTION, or else its lowest bit is the generation */
    GS_RULE_OPERATION, /* the program's own, through gilstress.fuzz_operations() */
    GS_RULE_FINALIZE,  /* the run goes through interpreter and process exit */
    GS_RULE_WITHHOLD,  /* as gs_plan.withhold */
    GS_RULE_PACKED,    /* a piece of a schedule that has stops; only search/fuzz_packing.c reads it */
};
#define GS_FULL_COLLECTION 31

/* The `place` of a rule names one place if this bit is set. Without the bit it matches one in 2^n of all
 * places, where n is its three lowest bits; the other bits choose which places those are. */
#define GS_PLACE_BIT (1u << 31)
/* As the `place` of a rule, this matches wherever a tracked object is inside its destructor. */
#define GS_PLACE_DYING UINT32_MAX

struct gs_rule {
    uint8_t kind : 3, argument : 5;
    uint8_t thread; /* gs_thread_tag(); 0 for any */
    uint16_t visit; /* from 1; 0 for every visit */
    uint32_t place;
};
_Static_assert(sizeof(struct gs_rule) == 8, "corpora hold rules byte for byte");

struct gs_input {
    uint32_t count;
    struct gs_rule rules[GS_MAX_RULES];
};

static inline uint8_t gs_thread_tag(uint32_t thread) {
    return (thread >> 1) % 255 + 1;
}

#define GS_COUNTERS 32768
#define GS_SIGHTINGS 2048

struct gs_feedback {
    uint8_t counters[GS_COUNTERS];
    /* The places at which a rule could have acted, so that the mutator need not guess their 31 bits. */
    struct gs_sighting {
        uint32_t place; /* 0: a free slot */
        uint16_t visits;
        uint8_t thread;
        uint8_t allocates; /* a collection can be forced here, and no switch */
    } sightings[GS_SIGHTINGS];
    uint8_t wants_operations;

    /* The supervisor adds these. */
    uint8_t blind;   /* the fuzzer must keep nothing that tells which input reached which place */
    uint32_t forced; /* overrides that the run made */
};

/* The supervisor and a libFuzzer binary share a packet socket. Whichever starts the other passes the
 * descriptor in this environment variable. The supervisor sends a gs_feedback, the first of them blank, and
 * gets the next gs_input in return. Either ends the exchange by closing the socket. */
#define GS_FUZZ_LINK_VARIABLE "GILSTRESS_FUZZ_LINK"

#endif
