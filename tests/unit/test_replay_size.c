/* The longest replay that we can write is within the limits of what we read. */
#include "protocol/names.h"
#include "unit.h"
#include "verdict/replay.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static unsigned longest_event(void) {
    unsigned longest = 0;
    for (unsigned event = 0; event < GS_EV_COUNT; event++)
        longest = strlen(gs_event_names[event]) > strlen(gs_event_names[longest]) ? event : longest;
    return longest;
}

TEST(the_longest_replay_is_read_back) {
    struct problem problem = {0};
    struct replay written, read;
    char thread[GS_PATH_MAX] = "", path[] = "/tmp/gilstress-replay-XXXXXX";
    memset(thread, '1', sizeof thread - 1);
    close(mkstemp(path));
    assert_true(replay_read("format-1.replay.json", &written, &problem));
    struct gs_override override = {
        .event = longest_event(), .action = GS_SWITCH, .count = INT64_MAX, .site = UINT32_MAX};
    while (written.entry_count < GS_MAX_OVERRIDES)
        *APPEND(written.entries, written.entry_count) =
            (struct replay_entry){override, copy_text(thread), copy_text(thread), INT64_MAX, NULL};
    assert_true(replay_write(path, &written, &problem));
    bool was_read = replay_read(path, &read, &problem);
    unlink(path);
    assert_string_equal(was_read ? "" : problem.message, "");
    assert_int_equal(read.entry_count, GS_MAX_OVERRIDES);
    replay_free(&written);
    replay_free(&read);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_longest_replay_is_read_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
