/* JUnit XML, as Jenkins's junit-10.xsd defines it. Each target is one test case, whose name does not depend
 * on what was found, so that a CI server can follow it from build to build. */
#include "protocol/names.h"
#include "report/report.h"

#include <libxml/tree.h>
#include <stdlib.h>

enum verdict { PASSED, FAILED, BROKEN, SKIPPED, VERDICTS };
static const char *const elements[VERDICTS] = {"system-out", "failure", "error", "skipped"};

struct test_case {
    enum verdict verdict;
    const char *name, *type;
    char *message, *text;
    double seconds;
};

/* XML has no way to write most control characters, so they go before libxml2 escapes the rest. */
static void set_text(xmlNode *node, const char *name, const char *text) {
    AUTO_FREE char *safe = printable(text);
    xmlNewProp(node, BAD_CAST name, BAD_CAST safe);
}

static void set_number(xmlNode *node, const char *name, int decimals, double value) {
    AUTO_FREE char *text = format("%.*f", decimals, value);
    set_text(node, name, text);
}

static void add_case(xmlNode *suite, struct test_case test, unsigned counts[VERDICTS]) {
    AUTO_FREE char *safe = printable(test.text);
    xmlNode *node = xmlNewChild(suite, NULL, BAD_CAST "testcase", NULL);
    xmlNode *detail = xmlNewTextChild(node, NULL, BAD_CAST elements[test.verdict], BAD_CAST safe);
    set_text(node, "classname", "gilstress");
    set_text(node, "name", test.name);
    set_number(node, "time", 3, test.seconds);
    if (test.verdict != PASSED)
        set_text(detail, "message", test.message);
    if (test.verdict == FAILED)
        set_text(detail, "type", test.type);
    counts[test.verdict]++;
    free(test.message);
    free(test.text);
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

static struct test_case judge(const struct target_result *target, const char *label, bool strict) {
    struct test_case test = {.name = label, .seconds = target->seconds};
    size_t size;
    FILE *text = open_memstream(&test.text, &size);
    if (!text)
        die(EXIT_CANNOT_TEST, "out of memory");
    print_target(text, target, strict);
    fclose(text);
    if (target->skipped.message && !target_failed(target, strict)) {
        test.verdict = target->skipped.status == EXIT_USAGE ? BROKEN : SKIPPED;
        test.message = copy_text(target->skipped.message);
    } else if (!target_as_expected(target, strict)) {
        test.verdict = FAILED;
        describe_failures(target, &test);
    }
    return test;
}

static void set_totals(xmlNode *node, const unsigned counts[VERDICTS], double seconds) {
    set_text(node, "name", "gilstress");
    set_number(node, "tests", 0, counts[PASSED] + counts[FAILED] + counts[BROKEN] + counts[SKIPPED]);
    set_number(node, "failures", 0, counts[FAILED]);
    set_number(node, "errors", 0, counts[BROKEN]);
    set_number(node, "time", 3, seconds);
}

char *render_junit(const struct result *result) {
    unsigned counts[VERDICTS] = {0};
    xmlDoc *document = xmlNewDoc(BAD_CAST "1.0");
    xmlNode *root = xmlNewDocNode(document, NULL, BAD_CAST "testsuites", NULL);
    xmlNode *suite = xmlNewChild(root, NULL, BAD_CAST "testsuite", NULL);
    xmlDocSetRootElement(document, root);
    for (size_t i = 0; i < result->target_count; i++) {
        AUTO_FREE char *label = target_label(result->targets[i].name, result->targets[i].variant);
        add_case(suite, judge(&result->targets[i], label, result->strict), counts);
    }
    /* A campaign that was cut short must not look like one that passed. */
    char *gaps = describe_incompleteness(result);
    if (gaps)
        add_case(suite,
                 (struct test_case){.verdict = BROKEN,
                                    .name = "the whole campaign",
                                    .message = copy_text("the campaign is incomplete"),
                                    .text = gaps},
                 counts);
    set_totals(root, counts, result->seconds);
    set_totals(suite, counts, result->seconds);
    set_number(suite, "skipped", 0, counts[SKIPPED]);

    xmlChar *written = NULL;
    int size;
    xmlDocDumpFormatMemoryEnc(document, &written, &size, "UTF-8", 1);
    if (!written)
        die(EXIT_CANNOT_TEST, "out of memory");
    char *text = copy_text((char *)written);
    xmlFree(written);
    xmlFreeDoc(document);
    return text;
}
