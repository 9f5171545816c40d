/* JUnit XML, as Jenkins's junit-10.xsd defines it. Each target is one test case, whose name does not depend
 * on what was found, so that a CI server can follow it from build to build. */
#include "protocol/names.h"
#include "report/report.h"

#include <stdlib.h>

enum verdict { PASSED, FAILED, BROKEN, SKIPPED, VERDICTS };
static const char *const elements[VERDICTS] = {"system-out", "failure", "error", "skipped"};

struct test_case {
    enum verdict verdict;
    const char *type;
    char *name, *message, *text;
    double seconds;
};

static void write_attribute(FILE *out, const char *name, const char *value) {
    AUTO_FREE char *escaped = escape_markup(value, IN_ATTRIBUTE);
    fprintf(out, " %s=\"%s\"", name, escaped);
}

static void write_case(FILE *out, const struct test_case *test) {
    AUTO_FREE char *text = escape_markup(test->text, IN_ELEMENT);
    fputs("    <testcase classname=\"gilstress\"", out);
    write_attribute(out, "name", test->name);
    fprintf(out, " time=\"%.3f\">\n      <%s", test->seconds, elements[test->verdict]);
    if (test->verdict != PASSED)
        write_attribute(out, "message", test->message);
    if (test->verdict == FAILED)
        write_attribute(out, "type", test->type);
    fprintf(out, ">%s</%s>\n    </testcase>\n", text, elements[test->verdict]);
}

static void describe_failures(const struct target_result *target, struct test_case *test) {
    for (const struct finding *found = target->findings; found < target->findings + target->finding_count;
         found++) {
        if (found->ignored)
            continue;
        AUTO_FREE char *summary = finding_summary(found);
        extend(&test->message, "%s%s", test->message ? "; " : "", summary);
        test->type = test->type ? test->type : gs_failure_names[found->kind];
    }
    if (test->type)
        return;
    bool missed = target->expect == EXPECT_FAILURE;
    test->type = missed ? "expected-failure" : gs_warning_names[target->warnings->kind];
    test->message =
        copy_text(missed ? "a failure was expected, and none was found" : target->warnings->summary);
}

static struct test_case judge(const struct target_result *target, bool strict) {
    struct test_case test = {.name = target_label(target->name, target->variant), .seconds = target->seconds};
    size_t size;
    FILE *text = begin_text(&test.text, &size);
    print_target(text, target, strict);
    end_text(text);
    if (target->skipped.message && !target_failed(target, strict)) {
        test.verdict = target->skipped.status == EXIT_USAGE ? BROKEN : SKIPPED;
        test.message = copy_text(target->skipped.message);
    } else if (!target_as_expected(target, strict)) {
        test.verdict = FAILED;
        describe_failures(target, &test);
    }
    return test;
}

static char *write_document(const struct test_case *cases, size_t count, double seconds) {
    unsigned counts[VERDICTS] = {0};
    for (size_t i = 0; i < count; i++)
        counts[cases[i].verdict]++;
    AUTO_FREE char *totals =
        format("name=\"gilstress\" tests=\"%zu\" failures=\"%u\" errors=\"%u\" time=\"%.3f\"", count,
               counts[FAILED], counts[BROKEN], seconds);
    char *text;
    size_t size;
    FILE *out = begin_text(&text, &size);
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", out);
    fprintf(out, "<testsuites %s>\n  <testsuite %s skipped=\"%u\">\n", totals, totals, counts[SKIPPED]);
    for (size_t i = 0; i < count; i++)
        write_case(out, &cases[i]);
    fputs("  </testsuite>\n</testsuites>\n", out);
    end_text(out);
    return text;
}

char *render_junit(const struct result *result) {
    AUTO_FREE struct test_case *cases = NULL;
    size_t count = 0;
    for (size_t i = 0; i < result->target_count; i++)
        *APPEND(cases, count) = judge(&result->targets[i], result->strict);
    /* A campaign that was cut short must not look like one that passed. */
    char *gaps = describe_incompleteness(result);
    if (gaps)
        *APPEND(cases, count) = (struct test_case){.verdict = BROKEN,
                                                   .name = copy_text("the whole campaign"),
                                                   .message = copy_text("the campaign is incomplete"),
                                                   .text = gaps};
    char *text = write_document(cases, count, result->seconds);
    for (size_t i = 0; i < count; i++) {
        free(cases[i].name);
        free(cases[i].message);
        free(cases[i].text);
    }
    return text;
}
