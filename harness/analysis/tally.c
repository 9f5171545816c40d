/* What any run, failed or not, adds to a result. */
#include "analysis/explain.h"

void tally_run(struct target_result *result, const struct outcome *outcome) {
    const struct gs_channel *channel = outcome->channel;
    const struct gs_warning_record *warning;
    FOR_EACH_RECORD (warning, channel, GS_REC_WARNING)
        if (warning->kind != GS_WARN_LOCK_ORDER)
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
    if (!*channel->why_cold)
        return;
    AUTO_FREE char *why = format("%.*s", (int)sizeof channel->why_cold, channel->why_cold);
    /* In a search that mixes the modes, only the runs in chaos mode may have an obstacle to forking. The note
     * then says so. */
    bool mixed = channel->settings.chaos && result->chaos_runs < result->runs;
    if (!result->why_cold && !mixed)
        result->why_cold = copy_text(why);
    if (!has_note(result, GS_NOTE_COLD))
        add_note(result, GS_NOTE_COLD,
                 "Each run%s was a new process, which is slower, because %s at the snapshot.",
                 mixed ? " in chaos mode" : "", why);
}
