/* A search over import orders is a campaign whose runs are new processes, each with an order of its own. The
 * first round makes each order with nothing forced; later rounds go through them with stressed schedules.
 * docs/imports.md describes it for users. */
#ifndef GS_CAMPAIGN_IMPORTS_H
#define GS_CAMPAIGN_IMPORTS_H

#include "campaign/campaign.h"

#define MOST_IMPORTS 1000

/* import_orders.c */
/* How many orders make a round. */
uint64_t import_order_count(size_t modules);
bool tries_every_order(size_t modules);
/* The order of run `number`, from 1, which is the order given. */
struct strings import_order(const struct strings *modules, uint64_t seed, uint64_t number);

/* imports.c */
/* Completes a target that has its `imports` and `import_path`. `python` may be NULL. */
bool imports_prepare(struct target *target, const char *python, struct problem *problem);
/* The rest do nothing special for a target that is no such search. */
/* Imports each module alone, and takes a timeout from that if `search` has none. */
bool check_imports_alone(struct worker *worker, struct search *search, struct problem *problem);
/* plan_run(), which also gives the worker its order. */
struct schedule plan_run_on(struct worker *worker, const struct search *search, uint64_t number);
/* settle_failure(), after shrinking the order. The explanation gains what the loader did. */
enum ruling settle_failure_of_any_kind(struct failure *failure, struct worker *worker,
                                       const struct search *search);
/* Adds what the loader did to a finding that `replay` gives. */
void explain_imports(const struct replay *replay, const struct target *target, struct finding *finding);
void note_orders_tried(const struct target *target, const struct search *search,
                       struct target_result *result);

#endif
