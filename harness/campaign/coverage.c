/* What a campaign has covered, and its warnings, in memory that does not grow with the number of runs. */
#include "campaign/campaign.h"

#include <stdlib.h>
#include <string.h>

/* Past some millions of runs, the count of distinct ones is a little low. */
#define SCHEDULE_BITS (1u << 27)
#define SITE_BITS (1u << 20)
#define MOST_WARNINGS 32

struct coverage {
    uint8_t schedules[SCHEDULE_BITS / 8], sites[SITE_BITS / 8];
};

struct coverage *coverage_new(void) {
    return allocate(sizeof(struct coverage));
}

void coverage_free(struct coverage *coverage) {
    free(coverage);
}

static bool is_new(uint8_t *bits, uint32_t index) {
    bool was_clear = !(bits[index / 8] & 1 << index % 8);
    bits[index / 8] |= 1 << index % 8;
    return was_clear;
}

static void add_warning(struct target_result *result, enum gs_warning_kind kind, const char *summary) {
    for (size_t i = 0; i < result->warning_count; i++)
        if (strcmp(result->warnings[i].summary, summary) == 0)
            return;
    if (result->warning_count < MOST_WARNINGS)
        *APPEND(result->warnings, result->warning_count) = (struct warning){kind, copy_text(summary)};
}

void note_coverage(struct target_result *result, const struct outcome *outcome) {
    const struct gs_channel *channel = outcome->channel;
    const struct gs_warning_record *warning;
    FOR_EACH_RECORD (warning, channel, GS_REC_WARNING)
        add_warning(result, warning->kind, log_text(channel, warning->text));
    const struct gs_note_record *note;
    FOR_EACH_RECORD (note, channel, GS_REC_NOTE)
        add_note(result, note->kind, "%s", log_text(channel, note->text));
    result->finalized_runs += channel->tally.finalized;
    result->chaos_runs += channel->settings.chaos;
    result->choices += channel->tally.choices;
    result->schedules += !result->schedules;
    result->threads = channel->tally.threads > result->threads ? channel->tally.threads : result->threads;
    if (!result->python_version && *channel->python_version)
        result->python_version = format("%.*s", (int)sizeof channel->python_version, channel->python_version);
    if (!result->why_cold && *channel->why_cold && !channel->settings.chaos)
        result->why_cold = format("%.*s", (int)sizeof channel->why_cold, channel->why_cold);
}

void coverage_add(struct coverage *coverage, struct target_result *result, const struct outcome *outcome) {
    const struct gs_channel *channel = outcome->channel;
    result->schedules += is_new(coverage->schedules, channel->tally.schedule % SCHEDULE_BITS);
    for (size_t i = 0; i < channel->made_count && i < GS_MAX_OVERRIDES; i++)
        if (channel->made[i].action == GS_COLLECT)
            result->collection_sites += is_new(coverage->sites, channel->made[i].site % SITE_BITS);
    note_coverage(result, outcome);
}
