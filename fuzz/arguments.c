/* For -jobs, -fork, -merge and -minimize_crash, libFuzzer starts copies of itself through a shell, with its
 * arguments joined and none of them quoted. So the target's arguments reach the copies in a variable, and a
 * path that the shell would split is replaced by a descriptor's name. */
#include "client.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TARGET_VARIABLE "GILSTRESS_FUZZ_TARGET"

bool only_delegates(char *const *arguments) {
    static const char *const flags[] = {
        "-jobs=", "-fork=", "-merge=", "-set_cover_merge=", "-minimize_crash=", "-cleanse_crash=", "-help="};
    for (; *arguments; arguments++)
        for (size_t i = 0; i < LENGTH(flags); i++)
            if (starts_with(*arguments, flags[i]) && atoi(*arguments + strlen(flags[i])))
                return true;
    return false;
}

/* A file that does not exist yet, as after -artifact_prefix=, is reached through its folder. */
static char *for_the_shell(const char *argument) {
    AUTO_FREE char *quoted = shell_quote(argument);
    const char *path = *argument == '-' && strchr(argument, '=') ? strchr(argument, '=') + 1 : argument;
    const char *rest = access(path, F_OK) == 0 ? "" : base_name(path);
    AUTO_FREE char *existing = format("%.*s", (int)(strlen(path) - strlen(rest)), path);
    int fd = strcmp(quoted, argument) == 0 ? -1 : open(existing, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return copy_text(argument);
    return format("%.*s/proc/%d/fd/%d%s%s", (int)(path - argument), argument, getpid(), fd,
                  is_folder(existing) ? "/" : "", rest);
}

struct strings take_arguments(int *count, char ***arguments) {
    static struct strings own;
    struct strings target = {0};
    char **words = *arguments;
    /* libFuzzer puts its own name into shell commands too, and refuses a changed one. */
    AUTO_FREE char *self = only_delegates(words) ? for_the_shell(words[0]) : NULL;
    if (self && strcmp(self, words[0]) != 0) {
        fcntl((int)strtol(base_name(self), NULL, 10), F_SETFD, 0);
        words[0] = self;
        execv(self, words);
        die(EXIT_CANNOT_TEST, "cannot start again as %s: %m", self);
    }
    int end = 1;
    while (end < *count && strcmp(words[end], "--") != 0)
        end++;
    for (int i = end + 1; i < *count; i++)
        strings_add(&target, "%s", words[i]);
    words[end] = NULL;

    json_t *inherited = getenv(TARGET_VARIABLE) ? json_loads(getenv(TARGET_VARIABLE), 0, NULL) : NULL;
    if (!target.count)
        strings_from_json(inherited, &target);
    json_decref(inherited);
    json_t *array = json_from_strings(&target);
    AUTO_FREE char *text = json_dumps(array, JSON_COMPACT);
    setenv(TARGET_VARIABLE, text, true);
    json_decref(array);

    bool delegates = only_delegates(words);
    for (int i = 0; i < end; i++) {
        if (starts_with(words[i], "--"))
            die(EXIT_USAGE, "%s is no flag of libFuzzer's; the options of gilstress go after --", words[i]);
        AUTO_FREE char *word = delegates ? for_the_shell(words[i]) : copy_text(words[i]);
        strings_add(&own, "%s", word);
    }
    *count = end;
    *arguments = own.items;
    return target;
}
