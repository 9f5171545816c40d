/* The table at the end of an audit. */
#include "report/report.h"
#include "unit.h"

#include <string.h>

TEST(a_note_that_many_types_share_is_given_once) {
    struct result result = {.strict = true};
    for (int i = 0; i < 3; i++) {
        struct target_result *type = APPEND(result.targets, result.target_count);
        *type = (struct target_result){.name = format("m.Type%d", i), .made_by = copy_text("make()")};
        add_note(type, GS_NOTE_COLD, "Runs were cold.");
    }
    add_note(&result.targets[1], GS_NOTE_CONTROL_LOST, "Control was lost.");
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = begin_text(&text, &size);
    print_type_table(out, &result, NULL);
    end_text(out);
    assert_string_equal(strstr(text, "3 types"), "3 types, 3 tested.\n"
                                                 "Note on m.Type0 and 2 more: Runs were cold.\n"
                                                 "Note on m.Type1: Control was lost.\n");
    result_free(&result);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_note_that_many_types_share_is_given_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
