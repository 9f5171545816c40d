/* The table of report formats, and what they all say in the same words. */
#include "report/result_file.h"

const struct report_format report_formats[MOST_REPORT_FORMATS + 1] = {
    {"html", "Write one page with each failure's timeline, stacks and source", render_html, true},
    {"trace", "Write the timelines as a Chrome trace, for Perfetto", render_trace, true},
    {"junit", "Write JUnit XML, with a test case for each target", render_junit, false},
};

char *describe_incompleteness(const struct result *result) {
    if (result->merged)
        return describe_gaps(result);
    return result->interrupted ? copy_text("The campaign was interrupted. These are its results so far.\n")
                               : NULL;
}

const char *timeline_note(const struct result *result, const struct finding *finding) {
    const struct timeline *timeline = finding->timeline;
    if (timeline && timeline->retrace_from)
        return "The run was too long to trace whole, so its last part shows only locks, collections and "
               "forced events.";
    if (timeline)
        return timeline->first_step ? "The run was long, so only its end is kept." : NULL;
    if (finding->ignored)
        return "There is no timeline: an ignored failure is not traced.";
    if (finding->chaos_tries)
        return "There is no timeline: in chaos mode the threads run in parallel, in no recorded order.";
    if (finding->kind == GS_FAIL_HANG)
        return "There is no timeline: a hang is not traced.";
    if (finding->phase == GS_PHASE_IMPORT)
        return "There is no timeline: the program failed during set-up, before a trace begins.";
    if (result->merged)
        return "There is no timeline: a result file holds none. Replay with --html or --trace to get it.";
    return "There is no timeline: no traced run repeated the failure, or its trace is empty.";
}
