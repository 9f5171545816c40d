/* The quota of processor time, read from made-up trees of cgroups. */
#include "common/files.h"
#include "common/limits.h"
#include "common/tree.h"
#include "unit.h"

#include <limits.h>
#include <stdlib.h>

static char folder[PATH_MAX];

static int make_folder(__attribute__((unused)) void **state) {
    snprintf(folder, sizeof folder, "/tmp/gilstress-cgroup-XXXXXX");
    return mkdtemp(folder) ? 0 : -1;
}

static int remove_folder(__attribute__((unused)) void **state) {
    remove_tree(folder);
    return 0;
}

static void put(const char *name, const char *text) {
    AUTO_FREE char *path = format("%s/%s", folder, name);
    assert_true(write_text_file(path, text, &(struct problem){0}));
}

/* Mounts the part of a hierarchy below `root` on the folder "mount". */
static void mount(const char *root, const char *type) {
    AUTO_FREE char *lines = format("21 1 0:5 / /proc rw - proc proc rw\n"
                                   "37 36 0:33 %s %s/mount rw,relatime shared:9 - %s\n",
                                   root, folder, type);
    put("mountinfo", lines);
}

TEST(the_tightest_ancestor_binds_in_version_2) {
    mount("/", "cgroup2 cgroup2 rw");
    put("cgroup", "0::/slice/service\n");
    put("mount/slice/service/cpu.max", "max 100000\n");
    assert_int_equal(processors_in_quota(folder), UINT_MAX);
    put("mount/slice/cpu.max", "250000 100000\n");
    assert_int_equal(processors_in_quota(folder), 3);
    put("mount/slice/service/cpu.max", "800000 100000\n");
    assert_int_equal(processors_in_quota(folder), 3);
    put("mount/cpu.max", "10000 100000\n");
    assert_int_equal(processors_in_quota(folder), 1);
}

TEST(a_container_sees_only_its_part_in_version_1) {
    mount("/docker/1f", "cgroup cgroup rw,cpu,cpuacct");
    put("cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/docker/1f\n0::/\n");
    put("mount/cpu.cfs_period_us", "50000\n");
    put("mount/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(processors_in_quota(folder), UINT_MAX);
    put("mount/cpu.cfs_quota_us", "200000\n");
    assert_int_equal(processors_in_quota(folder), 4);
    put("cgroup", "2:cpu,cpuacct:/docker/1f0\n");
    assert_int_equal(processors_in_quota(folder), UINT_MAX);
}

TEST(without_cgroups_there_is_no_quota) {
    assert_int_equal(processors_in_quota(folder), UINT_MAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_tightest_ancestor_binds_in_version_2, make_folder, remove_folder),
        cmocka_unit_test_setup_teardown(a_container_sees_only_its_part_in_version_1, make_folder,
                                        remove_folder),
        cmocka_unit_test_setup_teardown(without_cgroups_there_is_no_quota, make_folder, remove_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
