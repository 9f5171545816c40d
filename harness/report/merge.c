/* One result from those of a campaign's shards. What is taken from a part is moved, and left zero there. */
#include "report/result_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MOST_NAMED 20 /* shards in one message */

#define TAKE_IF_MISSING(into, from) ((into) ? (void)0 : (void)((into) = (from), (from) = NULL))

static bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static uint64_t sum(uint64_t a, uint64_t b) {
    return a + b > INT64_MAX ? INT64_MAX : a + b;
}

/* A shard's files travel with its result, from a machine on which they had other paths. */
static void relocate(char **path, const char *result_path) {
    if (!*path || is_file(*path))
        return;
    int folder_length = (int)(base_name(result_path) - result_path);
    for (const char *tail = *path; tail; tail = strchr(tail + 1, '/')) {
        AUTO_FREE char *beside = format("%.*s%s", folder_length, result_path, tail + (*tail == '/'));
        if (is_file(beside)) {
            free(*path);
            *path = copy_text(beside);
            return;
        }
        if (!*tail)
            return;
    }
}

/* Of two reports of one failure, show the one that the reader can do most with. */
static bool is_better(const struct finding *a, const struct finding *b) {
    if (a->ignored != b->ignored)
        return b->ignored;
    if (a->confirmed != b->confirmed)
        return a->confirmed;
    return !a->replay != !b->replay ? a->replay != NULL : a->first_run < b->first_run;
}

static void add_finding(struct target_result *target, struct finding *finding) {
    struct finding *known = target->findings, *end = known + target->finding_count;
    while (known < end && strcmp(known->fingerprint, finding->fingerprint) != 0)
        known++;
    struct finding other = known < end ? *known : (struct finding){0};
    if (known == end)
        known = APPEND(target->findings, target->finding_count);
    if (!other.signature || is_better(finding, known)) {
        *known = *finding;
        *finding = other;
    }
    known->count = sum(known->count, finding->count);
    if (finding->signature && finding->first_run < known->first_run) {
        known->first_run = finding->first_run;
        known->first_seconds = finding->first_seconds;
    }
}

static struct target_result *target_like(struct result *merged, const struct target_result *part) {
    for (struct target_result *target = merged->targets; target < merged->targets + merged->target_count;
         target++)
        if (same_text(target->name, part->name) && same_text(target->variant, part->variant))
            return target;
    struct target_result *target = APPEND(merged->targets, merged->target_count);
    *target = (struct target_result){
        .name = copy_text(part->name), .variant = copy_text(part->variant), .expect = part->expect};
    return target;
}

static bool add_target(struct result *merged, struct target_result *part, const char *path,
                       struct problem *problem) {
    struct target_result *target = target_like(merged, part);
    if (target->python_version && part->python_version &&
        !same_text(target->python_version, part->python_version))
        return refuse(problem, EXIT_USAGE,
                      "%s is of a different campaign: it ran on Python %s, and another shard on %s", path,
                      part->python_version, target->python_version);
    if (part->skipped.message && !target->skipped.message)
        refuse(&target->skipped, part->skipped.status, "%s (in %s)", part->skipped.message, path);
    TAKE_IF_MISSING(target->python_version, part->python_version);
    TAKE_IF_MISSING(target->why_cold, part->why_cold);
    TAKE_IF_MISSING(target->note, part->note);
    target->runs = sum(target->runs, part->runs);
    target->finalized_runs = sum(target->finalized_runs, part->finalized_runs);
    target->chaos_runs = sum(target->chaos_runs, part->chaos_runs);
    target->native_runs = sum(target->native_runs, part->native_runs);
    /* Shards have the same conflicts, and their files do not say which each has tried. */
    target->native_conflicts = MAX(target->native_conflicts, part->native_conflicts);
    target->native_conflicts_tried = MAX(target->native_conflicts_tried, part->native_conflicts_tried);
    target->python_conflicts = MAX(target->python_conflicts, part->python_conflicts);
    target->python_conflicts_tried = MAX(target->python_conflicts_tried, part->python_conflicts_tried);
    target->schedules = sum(target->schedules, part->schedules);
    target->choices = sum(target->choices, part->choices);
    target->seconds = part->seconds > target->seconds ? part->seconds : target->seconds;
    target->threads = part->threads > target->threads ? part->threads : target->threads;
    if (part->collection_sites > target->collection_sites)
        target->collection_sites = part->collection_sites;
    for (size_t i = 0; i < part->range_count; i++)
        *APPEND(target->ranges, target->range_count) = part->ranges[i];
    for (size_t i = 0; i < part->warning_count; i++)
        add_warning(target, part->warnings[i].kind, part->warnings[i].summary);
    for (size_t i = 0; i < part->note_count; i++)
        add_note(target, part->notes[i].kind, "%s", part->notes[i].summary);
    for (struct finding *finding = part->findings; finding < part->findings + part->finding_count;
         finding++) {
        relocate(&finding->replay, path);
        relocate(&finding->output_file, path);
        add_finding(target, finding);
    }
    return true;
}

/* `sources` has, for each shard of the campaign, the file that held it. */
static bool add_part(struct result *merged, struct result *part, const char *path, const char *first_path,
                     const char **sources, struct problem *problem) {
    if (!same_text(part->campaign, merged->campaign) || part->seed != merged->seed)
        return refuse(problem, EXIT_USAGE, "these are results of different campaigns:\n  %s: %s\n  %s: %s",
                      first_path, merged->campaign ? merged->campaign : "(not stated)", path,
                      part->campaign ? part->campaign : "(not stated)");
    if (part->shards != merged->shards)
        return refuse(problem, EXIT_USAGE,
                      "these are results of different campaigns: %s is one of %u shard%s, and %s one of %u",
                      first_path, merged->shards, plural(merged->shards), path, part->shards);
    for (const struct shard *shard = part->held; shard < part->held + part->held_count; shard++) {
        if (sources[shard->number])
            return refuse(problem, EXIT_USAGE, "shard %u/%u is given twice: in %s and in %s", shard->number,
                          merged->shards, sources[shard->number], path);
        sources[shard->number] = path;
        *APPEND(merged->held, merged->held_count) = *shard;
    }
    merged->strict |= part->strict;
    merged->seconds = part->seconds > merged->seconds ? part->seconds : merged->seconds;
    for (size_t i = 0; i < part->target_count; i++)
        if (!add_target(merged, &part->targets[i], path, problem))
            return false;
    return true;
}

#define COMPARE_BY(name, type, member)                                                \
    static int name(const void *a, const void *b) {                                   \
        uint64_t left = ((const type *)a)->member, right = ((const type *)b)->member; \
        return (left > right) - (left < right);                                       \
    }
COMPARE_BY(by_number, struct shard, number)
COMPARE_BY(by_first, struct run_range, first)
COMPARE_BY(by_first_run, struct finding, first_run)

static void sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *)) {
    if (count)
        qsort(items, count, size, compare);
}

bool result_merge(const struct strings *paths, struct result *merged, struct problem *problem) {
    AUTO_FREE const char **sources = NULL;
    *merged = (struct result){0};
    for (size_t i = 0; i < paths->count; i++) {
        struct result part;
        if (!result_read(paths->items[i], &part, problem))
            return false;
        if (i == 0) {
            *merged = (struct result){.campaign = copy_text(part.campaign),
                                      .seed = part.seed,
                                      .shards = part.shards,
                                      .merged = true};
            sources = allocate((part.shards + 1) * sizeof *sources);
        }
        bool added = add_part(merged, &part, paths->items[i], paths->items[0], sources, problem);
        result_free(&part);
        if (!added)
            return false;
    }
    sort(merged->held, merged->held_count, sizeof *merged->held, by_number);
    for (struct target_result *target = merged->targets; target < merged->targets + merged->target_count;
         target++) {
        sort(target->ranges, target->range_count, sizeof *target->ranges, by_first);
        sort(target->findings, target->finding_count, sizeof *target->findings, by_first_run);
    }
    return true;
}

struct shard_list {
    char *names;
    unsigned count;
};

static void name_shard(struct shard_list *list, unsigned number, unsigned shards) {
    if (list->count++ < MOST_NAMED)
        extend(&list->names, "%s%u/%u", list->names ? ", " : "", number, shards);
}

static void add_sentence(char **text, struct shard_list *list, const char *label) {
    if (list->count > MOST_NAMED)
        extend(&list->names, " and %u more", list->count - MOST_NAMED);
    if (list->count)
        extend(text, "%s: shard%s %s.\n", label, plural(list->count), list->names);
    free(list->names);
}

char *describe_gaps(const struct result *merged) {
    struct shard_list lost = {0}, cut_short = {0};
    char *text = NULL;
    for (unsigned number = 1, next = 0; number <= merged->shards; number++) {
        if (next == merged->held_count || merged->held[next].number != number)
            name_shard(&lost, number, merged->shards);
        else if (!merged->held[next++].finished)
            name_shard(&cut_short, number, merged->shards);
    }
    add_sentence(&text, &lost, "Lost, with no result file");
    add_sentence(&text, &cut_short, "Stopped early, and counted so far");
    return text;
}

enum exit_status merged_status(const struct result *merged) {
    AUTO_FREE char *gaps = describe_gaps(merged);
    for (size_t i = 0; i < merged->target_count; i++)
        if (merged->targets[i].expect == EXPECT_CLEAN && target_failed(&merged->targets[i], merged->strict))
            return EXIT_UNEXPECTED;
    return gaps ? EXIT_CANNOT_TEST : result_status(merged);
}
