#include "analysis/story/symbols.h"
#include "common/files.h"
#include "unit.h"

#include <stdlib.h>
#include <string.h>

static char *random_bytes(uint64_t seed) {
    static const char alphabet[] = "a '\"\\$`;\n\t\033\xc3\xa9\xff\xed\xa0\x80*!";
    char *text = allocate(16);
    for (size_t i = 0; i < seed % 16; i++)
        text[i] = alphabet[gs_mix(seed, i) % (sizeof alphabet - 1)];
    return text;
}

TEST(printable_keeps_text_and_drops_controls) {
    AUTO_FREE char *safe = printable("caf\xc3\xa9\t\033[2J\xff\n");
    assert_string_equal(safe, "caf\xc3\xa9\t?[2J?\n");
}

TEST(any_bytes_become_valid_json) {
    for (uint64_t seed = 0; seed < 2000; seed++) {
        AUTO_FREE char *text = random_bytes(seed);
        json_t *value = json_text(text);
        assert_true(json_is_string(value));
        json_decref(value);
    }
}

TEST(a_shell_reads_a_quoted_word_back_unchanged) {
    for (uint64_t seed = 0; seed < 64; seed++) {
        AUTO_FREE char *word = random_bytes(seed), *quoted = shell_quote(word), *output = NULL;
        struct strings command = {0};
        strings_add(&command, "sh");
        strings_add(&command, "-c");
        strings_add(&command, "printf %%s %s", quoted);
        assert_int_equal(run_program(&command, NULL, NULL, &output), 0);
        assert_string_equal(output, word);
        strings_free(&command);
    }
}

static struct stack stack_from(const char *stdlib, const char *frames) {
    AUTO_FREE struct gs_channel *channel = allocate(sizeof *channel);
    struct gs_text_record *record = (struct gs_text_record *)(channel->log + GS_LOG_START);
    record->head = (struct gs_record){.size = 1024, .type = GS_REC_TEXT};
    snprintf(record->text, 1000, "%s", frames);
    snprintf(*channel->stdlibs, sizeof *channel->stdlibs, "%s", stdlib);
    channel->log_size = GS_LOG_START + record->head.size;
    return (struct stack){.python = parse_python_frames(channel, GS_LOG_START)};
}

TEST(a_place_names_the_innermost_frame_and_the_users_own) {
    struct stack stack = stack_from("/usr/lib/python3.11/", "/usr/lib/python3.11/queue.py\t171\tget\n"
                                                            "<frozen runpy>\t5\trun\n"
                                                            "/home/a b/job.py\t14\twork\n"
                                                            "cut off");
    AUTO_FREE char *place = describe_place(&stack);
    assert_int_equal(stack.python.count, 3);
    assert_string_equal(place, "queue.py:171 in get < job.py:14 in work");
    stack_free(&stack);
}

TEST(a_long_or_vague_name_keeps_its_useful_part) {
    static const char *const names[][2] = {
        {"__pyx_pf_4h5py_8_objects_8ObjectID_2__dealloc__", "h5py._objects.ObjectID.__dealloc__"},
        {"__pyx_f_4h5py_8_objects__acquire_lock", "h5py._objects._acquire_lock"},
        {"__pyx_pw_3pkg_3mod_11close", "pkg.mod.close"},
        {"std::vector<std::basic_string<char, std::char_traits<char> >, std::allocator<int> "
         ">::operator<(int) const",
         "std::vector::operator< const"},
        {"Short<int>::name(int)", "Short<int>::name(int)"}};
    for (size_t i = 0; i < LENGTH(names); i++) {
        AUTO_FREE char *name = short_function_name(names[i][0]);
        assert_string_equal(name, names[i][1]);
    }
    AUTO_FREE char *line = describe_line(&(struct frame){.file = "/lib/logging/__init__.py", .line = 414});
    assert_string_equal(line, "logging/__init__.py:414");
}

TEST(own_code_is_told_by_the_interpreters_paths) {
    const struct {
        const char *file;
        bool own;
    } files[] = {{"/usr/lib64/python3.12/queue.py", false},
                 {"/usr/lib64/python3.12/site-packages/numpy/core.py", true},
                 {"/usr/lib64/python3.12/site-packages/_pytest/runner.py", false},
                 {"/venv/lib/python3.12/site-packages/pluggy/_callers.py", false},
                 {"/venv/lib/python3.12/site-packages/tool/pytest/helpers.py", true},
                 {"/home/a/lib/python3-tools/job.py", true}};
    for (size_t i = 0; i < LENGTH(files); i++) {
        AUTO_FREE char *frames = format("%s\t1\twork\n", files[i].file);
        struct stack stack = stack_from("/usr/lib64/python3.12/", frames);
        assert_int_equal(own_frame(&stack.python) != NULL, files[i].own);
        stack_free(&stack);
    }
}

TEST(a_module_has_one_name_on_every_machine) {
    const char *pairs[][2] = {{"_cl.cpython-311-x86_64-linux-gnu.so", "_cl"},
                              {"libgomp-a34b3233.so.1.0.0", "libgomp"},
                              {"libpython3.13t.so.1.0", "python"},
                              {"python3.8", "python"}};
    for (size_t i = 0; i < LENGTH(pairs); i++) {
        AUTO_FREE char *name = portable_module_name(pairs[i][0]);
        assert_string_equal(name, pairs[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(printable_keeps_text_and_drops_controls),
        cmocka_unit_test(any_bytes_become_valid_json),
        cmocka_unit_test(a_shell_reads_a_quoted_word_back_unchanged),
        cmocka_unit_test(a_place_names_the_innermost_frame_and_the_users_own),
        cmocka_unit_test(a_long_or_vague_name_keeps_its_useful_part),
        cmocka_unit_test(own_code_is_told_by_the_interpreters_paths),
        cmocka_unit_test(a_module_has_one_name_on_every_machine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
