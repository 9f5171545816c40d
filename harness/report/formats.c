/* The table of report formats, and what they all say in the same words. */
#include "report/result_file.h"

const struct report_format report_formats[MOST_REPORT_FORMATS + 1] = {
    {"junit", "Write JUnit XML, with a test case for each target", render_junit},
};

char *describe_incompleteness(const struct result *result) {
    if (result->merged)
        return describe_gaps(result);
    return result->interrupted ? copy_text("The campaign was interrupted. These are its results so far.\n")
                               : NULL;
}
