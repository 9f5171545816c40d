/* A search over import orders is a campaign whose runs are new processes, each with an order of its own. The
 * first round makes each order with nothing forced; later rounds go through them with stressed schedules.
 * docs/imports.md describes it for users. */
#ifndef GS_IMPORTS_IMPORTS_H
#define GS_IMPORTS_IMPORTS_H

#include "search/campaign.h"

/* orders.c */
/* How many orders make a round. */
uint64_t import_order_count(size_t modules);
bool tries_every_order(size_t modules);
/* The order of run `number`, from 1. Run 1 has the order that the user gave. */
struct strings import_order(const struct strings *modules, uint64_t seed, uint64_t number);

/* imports.c */
/* Makes the campaign that suits the target: one over its import orders if it has any, and else the ordinary
 * one. */
void search_target(struct target *target, const struct search *search, struct target_result *result);
/* Adds what the loader did to a finding that `replay` gives. It does nothing for any other kind of target. */
void explain_imports(const struct replay *replay, const struct target *target, struct finding *finding);

#endif
