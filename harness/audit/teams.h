/* What teams.c and team_findings.c share. A team is two or three operations, each for one thread. */
#ifndef GS_AUDIT_TEAMS_H
#define GS_AUDIT_TEAMS_H

#include "audit/audit.h"

#define TEAMS_IN_A_SCRIPT 24
#define MOST_WARNINGS 2 /* of a type */

struct batch {
    struct method_team *teams[TEAMS_IN_A_SCRIPT];
    size_t count;
    bool is_part; /* of a batch that has failed */
};

struct testing {
    const struct audit *audit;
    const json_t *operations;
    const char *script;
    struct target_result *entry;
    enum team_result *worst; /* for each method, of the teams that it was in */
    unsigned failures, warnings;
    double deadline;
    uint64_t runs; /* of the campaigns that passed, with their tries; to narrow down a failure is free */
    struct search search;
    bool is_insisting; /* `search` is the longer one of narrow_down(). */
    char *corpus;      /* NULL unless libFuzzer drives the campaigns */
    struct batch *promising;
    size_t promising_count;
};

/* The worst result so far of the method that one of the team's threads calls. */
enum team_result *worst_of(const struct testing *testing, const struct method_team *team, size_t side);
/* A team whose methods have all shown such a result already would most likely show the same race again. */
bool is_explained(const struct testing *testing, const struct method_team *team, enum team_result result);
void mark_passed(const struct testing *testing, struct method_team *team);
/* `setting` is a line of Python, or empty. */
char *script_of(const struct testing *testing, const struct batch *batch, const char *setting);
char *file_name_of(const struct target_result *entry, const struct method_team *team);
/* For a batch of one team. Takes over the finding if it counts. */
enum team_result judge_team(struct testing *testing, const struct batch *batch, const char *script,
                            struct finding *finding);

#endif
