/* What a fuzzer's bytes mean, and what it learns from a run. docs/fuzzing.md has the same for users.
 *
 * An input is a list of rules. Each names a place and says what to force there, whatever the other rules do,
 * so that a change to one leaves the rest meaningful. The empty input is the default schedule. */
#ifndef GS_PROTOCOL_FUZZ_H
#define GS_PROTOCOL_FUZZ_H

#include <stdbool.h>
#include <stdint.h>

#define GS_MAX_RULES 64

/* Corpora hold these numbers, so they never change. */
enum gs_rule_kind {
    GS_RULE_SWITCH,    /* argument: which of the other threads runs */
    GS_RULE_STALL,     /* argument: which of a few lengths */
    GS_RULE_COLLECT,   /* argument: GS_FULL_COLLECTION, or else its lowest bit is the generation */
    GS_RULE_OPERATION, /* the program's own, through gilstress.fuzz_operations() */
    GS_RULE_FINALIZE,  /* the run goes through interpreter and process exit */
    GS_RULE_WITHHOLD,  /* as gs_plan.withhold */
    GS_RULE_PACKED,    /* a piece of a schedule that has stops; only search/fuzz_packing.c reads it */
    GS_RULE_DETAIL, /* makes the rule before it exact, if it has the two marks below; else it does nothing */
};
#define GS_DETAIL_ARGUMENT 21
#define GS_DETAIL_THREAD 215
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

/* A detail's `place` is the id of the thread to switch to, or the nanoseconds of a stall; and its `visit` is
 * the upper half of the rule's. */
static inline bool gs_is_detail(const struct gs_rule *rule) {
    return rule->kind == GS_RULE_DETAIL && rule->argument == GS_DETAIL_ARGUMENT &&
           rule->thread == GS_DETAIL_THREAD;
}

struct gs_input {
    uint32_t count;
    struct gs_rule rules[GS_MAX_RULES];
};

static inline uint8_t gs_thread_tag(uint32_t thread) {
    return (thread >> 1) % 255 + 1;
}

/* What a fuzz harness is called with. */
#define GS_MAX_DATA 65536
struct gs_data {
    uint32_t size;
    uint8_t bytes[GS_MAX_DATA];
};

/* The spots of known conflicts, sorted. A run reports which side of each came first. */
#define GS_MOST_WATCHED 512
struct gs_watched_spots {
    uint32_t count;
    struct gs_watched_spot {
        uint32_t spot;
        uint32_t side; /* twice the conflict's number, plus 0 or 1 */
    } items[GS_MOST_WATCHED];
};

#define GS_COUNTERS 32768
#define GS_SIGHTINGS 2048
#define GS_COMPARISONS 128
#define GS_OPERAND_SIZE 32

struct gs_feedback {
    uint8_t counters[GS_COUNTERS];
    bool came_second[GS_MOST_WATCHED]; /* by side; the counters have the same */
    /* The places at which a rule could have acted, so that the mutator need not guess their 31 bits. */
    struct gs_sighting {
        uint32_t place; /* 0: a free slot */
        uint16_t visits;
        uint8_t thread;
        uint8_t allocates : 1; /* a collection can be forced here, and no switch */
        uint8_t weight : 7;    /* how likely its kind of place is to show a bug */
    } sightings[GS_SIGHTINGS];
    /* For each comparison in a harness, the last two unequal values that it has met. */
    struct gs_comparison {
        uint32_t site;  /* 0: a free slot */
        bool is_number; /* The operands are then little-endian, in eight bytes. */
        bool first_is_constant;
        uint8_t equal_before; /* times that it has met equal values in this run */
        uint8_t sizes[2], operands[2][GS_OPERAND_SIZE];
    } comparisons[GS_COMPARISONS];
    /* An ordinary run writes its overrides here as rules; past GS_MAX_RULES only the count goes on. The
     * supervisor offers those of a promising run to the mutator in the same field. */
    struct gs_input seed;
    uint8_t wants_operations;

    /* The supervisor adds these. */
    uint8_t takes_data;
    uint8_t blind;   /* the fuzzer must keep nothing that tells which input reached which place */
    uint32_t forced; /* overrides that the run made */
};

/* It is sent without the unused bytes of `data`. */
struct gs_fuzz_request {
    struct gs_input input;
    struct gs_data data;
};

/* A harness's input with rules is its data, the rules, their number in one byte, and this mark. Any other is
 * only data. */
#define GS_RULES_MARK "\x7fgsrule"
#define GS_RULES_MARK_SIZE (sizeof GS_RULES_MARK - 1)

/* The supervisor and a libFuzzer binary share a packet socket. Whichever starts the other passes the
 * descriptor in this environment variable. The supervisor sends a gs_feedback, the first of them blank, and
 * gets a gs_fuzz_request in return. Either ends the exchange by closing the socket. */
#define GS_FUZZ_LINK_VARIABLE "GILSTRESS_FUZZ_LINK"

#endif
