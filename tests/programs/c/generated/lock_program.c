// Draws a small lock program from a seed and runs it:  lock_program SEED ordered|inverted
//
// Each thread runs transactions that nest some of the locks in ascending order, so no schedule deadlocks.
// "inverted" then gives thread 0 a transaction on just (low, high) and thread 1 one on just (high, low).
// Nothing is held between transactions, so both threads can always reach theirs, and deadlock there.
#include "../check.h"
#include <string.h>

enum { MAX_THREADS = 4, MAX_LOCKS = 5, MAX_TRANSACTIONS = 3 };

struct transaction {
    int depth;
    int locks[MAX_LOCKS];
};

struct plan {
    int length;
    struct transaction transactions[MAX_TRANSACTIONS];
};

static struct plan plans[MAX_THREADS];
static pthread_mutex_t mutexes[MAX_LOCKS];
static atomic_int holders[MAX_LOCKS];
static unsigned seed;

// Both bounds are included.
static int draw(int lowest, int highest) {
    int value = lowest + rand_r(&seed) % (highest - lowest + 1);
    CHECK(lowest <= value && value <= highest);
    return value;
}

static void draw_plan(struct plan *plan, int lock_count) {
    plan->length = draw(1, MAX_TRANSACTIONS);
    for (int i = 0; i < plan->length; i++) {
        struct transaction *transaction = &plan->transactions[i];
        for (int next = draw(0, lock_count - 1); next < lock_count; next += draw(1, 2))
            transaction->locks[transaction->depth++] = next;
    }
}

static void plant(struct plan *plan, int outer, int inner) {
    plan->transactions[draw(0, plan->length - 1)] = (struct transaction){2, {outer, inner}};
}

static void transact(const struct transaction *transaction) {
    for (int i = 0; i < transaction->depth; i++) {
        lock(&mutexes[transaction->locks[i]]);
        CHECK(++holders[transaction->locks[i]] == 1);
    }
    for (int i = 0; i < transaction->depth; i++) {
        holders[transaction->locks[i]]--;
        unlock(&mutexes[transaction->locks[i]]);
    }
}

static void *follow_plan(void *index) {
    const struct plan *plan = &plans[(intptr_t)index];
    for (int i = 0; i < plan->length; i++)
        transact(&plan->transactions[i]);
    return NULL;
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    seed = strtoul(argv[1], NULL, 10);
    int thread_count = draw(2, MAX_THREADS), lock_count = draw(2, MAX_LOCKS);
    for (int i = 0; i < lock_count; i++)
        OK(pthread_mutex_init(&mutexes[i], NULL));
    for (int i = 0; i < thread_count; i++)
        draw_plan(&plans[i], lock_count);
    if (strcmp(argv[2], "inverted") == 0) {
        int low = draw(0, lock_count - 2), high = draw(low + 1, lock_count - 1);
        plant(&plans[0], low, high);
        plant(&plans[1], high, low);
    }
    run_threads(thread_count, follow_plan);
}
