/* The files of a failure in the output folder.
 *
 * They are named for the target and the fingerprint, so one bug has the same name on every machine. Other
 * projects may share the folder, and their replay may have that name already. The failure then takes a
 * name that also depends on its folder, its arguments and its interpreter. */
#include "common/inputs.h"
#include "verdict/verdict.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define REPLAY_SUFFIX ".replay.json"
/* We wait five seconds for the folder's lock and then do without it. A user who runs `flock DIR gilstress`
 * holds that lock until we end. */
#define LOCK_TRIES 500
#define LOCK_PAUSE_MICROSECONDS 10000

static atomic_bool lost_a_file;

/* Two replays with the same identity are of the same failure of the same target. */
static char *identity_of(const struct replay *replay) {
    json_t *identity = spec_to_json(&replay->spec);
    json_object_del(identity, "order"); /* shrinking changes it */
    json_object_set_new(identity, "fingerprint", json_text(replay->fingerprint));
    json_object_set_new(identity, "version", json_text(replay->python_version));
    char *text = json_dumps(identity, JSON_COMPACT);
    json_decref(identity);
    return text;
}

/* `replay --search` may find the failure of the very file that it was given, which is not replaced. */
static bool may_write(const char *stem, const char *identity) {
    AUTO_FREE char *path = format("%s" REPLAY_SUFFIX, stem);
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    if (!S_ISREG(status.st_mode) || describe_input(path))
        return false;
    struct problem problem = {0};
    struct replay earlier;
    AUTO_FREE char *owner = replay_read(path, &earlier, &problem) ? identity_of(&earlier) : NULL;
    replay_free(&earlier);
    free(problem.message);
    return owner && strcmp(owner, identity) == 0;
}

/* The path of the failure's files, without their suffixes. */
static char *choose_stem(const struct failure *failure, const struct target *target, const char *out) {
    const struct finding *finding = &failure->finding;
    AUTO_FREE char *identity = identity_of(&failure->replay);
    AUTO_FREE char *key = format("%s/%s/%s", target->name, target->spec.variant ? target->spec.variant : "",
                                 finding->fingerprint);
    for (;; extend(&key, "/%s", identity)) {
        char *stem = format("%s%s%.*s-%06x", out, ends_with(out, "/") ? "" : "/",
                            (int)strcspn(finding->signature, ":"), finding->signature,
                            (unsigned)gs_hash_text(key) >> 8);
        if (may_write(stem, identity))
            return stem;
        free(stem);
    }
}

/* Returns `path` if its file was written. Otherwise prints the problem, frees the path and the problem's
 * message, and returns NULL. */
static char *name_if_written(char *path, bool written, struct problem *problem) {
    if (written)
        return path;
    complain("%s", problem->message);
    lost_a_file = true;
    free(problem->message);
    free(path);
    return NULL;
}

char *save_beside_replay(const struct finding *finding, const char *suffix, const void *data, size_t size) {
    if (!finding->replay)
        return NULL;
    struct problem problem = {0};
    int stem_length = (int)(strlen(finding->replay) - strlen(REPLAY_SUFFIX));
    char *path = format("%.*s%s", stem_length, finding->replay, suffix);
    return name_if_written(path, write_file(path, data, size, &problem), &problem);
}

void save_failure(struct failure *failure, const struct target *target, const char *out) {
    struct finding *finding = &failure->finding;
    struct problem problem = {0};
    /* The lock keeps another gilstress from taking the name between our choosing it and our writing it. */
    int folder = make_folders(out) ? open(out, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    for (int i = 0; i < LOCK_TRIES && flock(folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; i++)
        usleep(LOCK_PAUSE_MICROSECONDS);
    AUTO_FREE char *stem = choose_stem(failure, target, out);
    char *path = format("%s" REPLAY_SUFFIX, stem);
    free(finding->replay);
    finding->replay = name_if_written(path, replay_write(path, &failure->replay, &problem), &problem);
    close(folder);
    free(finding->output_file);
    finding->output_file =
        finding->output ? save_beside_replay(finding, ".output.txt", finding->output, strlen(finding->output))
                        : NULL;
}

bool a_file_was_lost(void) {
    return lost_a_file;
}

void unsave_failure(struct failure *failure) {
    char **paths[] = {&failure->finding.replay, &failure->finding.output_file};
    for (size_t i = 0; i < LENGTH(paths); i++) {
        if (*paths[i])
            remove(*paths[i]);
        free(*paths[i]);
        *paths[i] = NULL;
    }
}
