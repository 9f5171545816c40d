/* The files of a failure in the output folder. */
#include "campaign/campaign.h"

#include <stdlib.h>
#include <string.h>

void save_failure(struct failure *failure, const struct target *target, const char *out) {
    struct finding *finding = &failure->finding;
    struct problem problem = {0};
    AUTO_FREE char *key = format("%s/%s/%s", target->name, target->spec.variant ? target->spec.variant : "",
                                 finding->signature);
    AUTO_FREE char *stem =
        format("%s%s%.*s-%06x", out, ends_with(out, "/") ? "" : "/", (int)strcspn(finding->signature, ":"),
               finding->signature, (unsigned)gs_hash_text(key) >> 8);
    finding->replay = format("%s.replay.json", stem);
    finding->output_file = finding->output ? format("%s.output.txt", stem) : NULL;
    if (!replay_write(finding->replay, &failure->replay, &problem) ||
        (finding->output && !write_text_file(finding->output_file, finding->output, &problem)))
        fprintf(stderr, "gilstress: %s\n", problem.message);
    free(problem.message);
}
