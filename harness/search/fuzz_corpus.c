/* The folder of inputs. That of a harness is the user's own corpus for Atheris, and must stay one. So
 * libFuzzer writes into a hidden folder inside it, which Atheris passes over. */
#include "search/fuzz.h"

#include <dirent.h>
#include <fcntl.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define HIDDEN_FOLDER ".gilstress"
#define USUAL_LONGEST 4096 /* bytes of data, as for Atheris */
#define ROOM_FOR_RULES (sizeof(struct gs_rule) * GS_MAX_RULES + 1 + GS_RULES_MARK_SIZE)

/* Returns the size of the largest input. */
static size_t count_inputs(struct corpus *corpus, struct target_result *result) {
    FTS *walk = fts_open((char *[]){corpus->folder, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    size_t largest = 0;
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        bool is_input = entry->fts_info == FTS_F || entry->fts_info == FTS_SL;
        size_t size = is_input ? entry->fts_statp->st_size : 0;
        corpus->input_count += is_input;
        largest = MAX(largest, size);
        if (result &&
            size > GS_MAX_DATA + (strstr(entry->fts_path, "/" HIDDEN_FOLDER "/") ? ROOM_FOR_RULES : 0))
            add_note(result, GS_NOTE_UNSEARCHED,
                     "Only the first %d bytes of %s are used, which is the limit.", GS_MAX_DATA,
                     entry->fts_path);
    }
    if (walk)
        fts_close(walk);
    return largest;
}

struct corpus corpus_open(const char *folder, const struct target *target, bool is_of_harness,
                          struct target_result *result) {
    struct corpus corpus = {.folder = absolute_path(folder)};
    size_t longest = count_inputs(&corpus, is_of_harness ? result : NULL);
    corpus.own_folder = is_of_harness ? format("%s/" HIDDEN_FOLDER, corpus.folder) : copy_text(corpus.folder);
    if (!make_folders(corpus.own_folder))
        die(EXIT_USAGE, "--corpus: cannot make the folder %s: %m", corpus.own_folder);
    strings_add(&corpus.arguments, "-artifact_prefix=%s/", corpus.own_folder);
    strings_add(&corpus.arguments, "%s", corpus.own_folder);
    if (!is_of_harness)
        return corpus;
    longest = MAX(longest, USUAL_LONGEST);
    for (size_t i = 1; i < target->spec.words.count; i++) {
        const char *word = target->spec.words.items[i];
        if (starts_with(word, "-dict="))
            strings_add(&corpus.arguments, "%s", word);
        else if (starts_with(word, "-max_len=") && atoi(strchr(word, '=') + 1) > 0)
            longest = atoi(strchr(word, '=') + 1);
    }
    strings_add(&corpus.arguments, "-max_len=%zu", MIN(longest, GS_MAX_DATA) + ROOM_FOR_RULES);
    strings_add(&corpus.arguments, "%s", corpus.folder);
    return corpus;
}

static bool has_rules(int folder, const char *name) {
    char end[GS_RULES_MARK_SIZE] = "";
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    bool is_marked = lseek(fd, -(off_t)sizeof end, SEEK_END) >= 0 &&
                     read(fd, end, sizeof end) == sizeof end && memcmp(end, GS_RULES_MARK, sizeof end) == 0;
    close(fd);
    return is_marked;
}

void corpus_close(struct corpus *corpus) {
    DIR *own = corpus->folder && strcmp(corpus->folder, corpus->own_folder) != 0 ? opendir(corpus->own_folder)
                                                                                 : NULL;
    for (struct dirent *entry; own && (entry = readdir(own));) {
        AUTO_FREE char *path = format("%s/%s", corpus->folder, entry->d_name);
        /* An input is named by a hash of its content, so one of the same name is the same. */
        if (*entry->d_name != '.' && !has_rules(dirfd(own), entry->d_name))
            renameat(dirfd(own), entry->d_name, AT_FDCWD, path);
    }
    if (own)
        closedir(own);
    free(corpus->folder);
    free(corpus->own_folder);
    strings_free(&corpus->arguments);
}
