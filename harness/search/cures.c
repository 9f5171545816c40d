/* What a search does about a failure that the controls have dismissed, and how it tells the user. */
#include "search/campaign.h"

#include <stdlib.h>

static const char *const reasons[RULINGS] = {
    [FAILURE_NEEDS_DELAY] = "it comes only when a stall outlasts a sleep or a timeout of the program's",
    [FAILURE_WAS_SLOW_RUN] = "the same run then ended in time, twice",
    [FAILURE_ENDS_WHEN_RELEASED] = "the program went on once all its threads ran freely",
    [FAILURE_IS_LEFT_OVER] =
        "run 1 passed at first and now fails in the same way, so a run leaves something behind, such as a "
        "file, that the next one trips over. Have the program remove it, or keep it under TMPDIR",
    [CURED_BY_WHOLE_RUNS] = "its run started from a late snapshot, and a new process does not repeat it. So "
                            "each run now starts before the program's own code",
    [CURED_BY_ONE_JOB] = "it does not come again in a run that is alone. Runs may share files or ports, so "
                         "they are now made one at a time",
    [CURED_BY_COLD_RUNS] = "its run was a fork of the snapshot, and a new process does not repeat it. So "
                           "each run is now a new process, which is slower",
    [CURED_BY_REAL_CLOCK] = "it goes away when the clock is real. So the search uses the real clock, as with "
                            "--real-time, and runs may not repeat exactly",
    [CURED_BY_REAL_ENTROPY] = "a seed gives the program the same random names each time that it is used. So "
                              "the search uses real entropy, and runs may not repeat exactly",
    [CURED_BY_PATIENCE] = "the program went on after a wake-up that passed none of our wrappers. So runs now "
                          "wait for those, and may not repeat exactly",
    [CURED_BY_CHAOS] = "it comes under every schedule of ours and never without our scheduler, so the "
                       "program uses something that we do not imitate well",
};

static void change_setting(enum ruling cure, struct search *search) {
    search->never_late |= cure == CURED_BY_WHOLE_RUNS;
    search->settings.late &= cure != CURED_BY_WHOLE_RUNS;
    search->settings.cold |= cure == CURED_BY_COLD_RUNS;
    search->settings.real_time |= cure == CURED_BY_REAL_CLOCK;
    search->settings.real_entropy |= cure == CURED_BY_REAL_ENTROPY;
    search->settings.patient |= cure == CURED_BY_PATIENCE;
    search->jobs = cure == CURED_BY_ONE_JOB ? 1 : search->jobs;
    search->mode = cure == CURED_BY_CHAOS ? MODE_CHAOS : search->mode;
}

bool apply_ruling(enum ruling ruling, const struct finding *finding, struct search *search,
                  struct target_result *result) {
    bool untestable =
        ruling == FAILURE_IS_LEFT_OVER || (ruling == CURED_BY_CHAOS && search->mode != MODE_UNSTATED);
    bool cures = ruling >= CURED_BY_WHOLE_RUNS && !untestable;
    AUTO_FREE char *text = format(
        "Run %lu failed (%s%s%s), but that is not counted: %s%s.", finding->first_run, finding->headline,
        finding->last_words ? ": " : "", finding->last_words ? finding->last_words : "", reasons[ruling],
        cures && ruling == CURED_BY_CHAOS ? ". The search therefore runs in chaos mode, which finds less"
                                          : "");
    if (untestable && !target_failed(result, false))
        refuse(&result->skipped, EXIT_CANNOT_TEST, "%s", text);
    else
        add_note(result, cures ? GS_NOTE_SETTING : GS_NOTE_DISMISSED, "%s", text);
    if (cures)
        change_setting(ruling, search);
    if (ruling == FAILURE_WAS_SLOW_RUN && !search->timeout_is_given)
        search->limits.timeout *= 2;
    return cures;
}
