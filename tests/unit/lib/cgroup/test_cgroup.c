#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/cgroup/controller.h"
#include "lib/cgroup/locate.h"

#include <fcntl.h>

#include "unit/unit.h"

static const char MOUNTS[] =
    "22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
    "30 22 0:26 / /sys/fs/cgroup/unified rw shared:4 master:2 - cgroup2 cgroup2 rw,nsdelegate\n"
    "31 22 0:27 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
    "32 22 0:28 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
    "33 22 0:29 /docker/abc /my\\040groups rw - cgroup cgroup rw,memory";

static struct cursor over(const char *text)
{
    return cursor_over(text, strlen(text));
}

static void cgroups_are_located(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"0::/user.slice/a:b.scope\n", NULL, "/sys/fs/cgroup/unified/user.slice/a:b.scope"},
        {"1:name=systemd:/x\n0::/\n", NULL, "/sys/fs/cgroup/unified"},
        {"3:cpuset:/no\n2:cpu,cpuacct:/job\n", "cpu", "/sys/fs/cgroup/cpu,cpuacct/job"},
        {"4:memory:/docker/abc/inner\n", "memory", "/my groups/inner"},
        {"4:memory:/docker/abcd\n", "memory", NULL},
        {"5:pids:/\n", "pids", NULL},
        {"0::/job\n", "memory", NULL},
        {"0::/../outside\n", NULL, NULL},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        autofree char *found = cgroup_locate(over(cases[i][0]), over(MOUNTS), cases[i][1]);
        assert_string_equal(found ? found : "none", cases[i][2] ? cases[i][2] : "none");
    }
}

static void counters_are_read_by_whole_name(void **state)
{
    (void)state;
    struct cursor text = over("oom_kill_disable 1\nunder_oom 0\noom_kill 3\n");
    assert_int_equal(cgroup_counter(text, "oom_kill"), 3);
    assert_int_equal(cgroup_counter(text, "oom"), 0);
}

/* A plain directory stands in for a version 2 cgroup on a kernel without swap accounting. */
static void version_2_limits_are_spelled_as_the_kernel_wants(void **state)
{
    (void)state;
    static const struct {
        uint64_t value;
        const char *file;
        const char *text;
    } cases[CONTROLLER_COUNT] = {
        {64 << 20, "memory.max", "67108864"},
        {UINT32_MAX, "pids.max", "4194304"},
        {1500, "cpu.max", "150000 100000"},
    };
    char path[] = "/tmp/bawn-cgroup-XXXXXX";
    assert_non_null(mkdtemp(path));
    autoclose int directory = open(path, O_PATH | O_CLOEXEC);
    struct cgroup group = {.directory = directory, .unified = true};
    for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
        struct error err;
        assert_int_equal(CONTROLLERS[i].set(&group, cases[i].value, &err), -1);
        autoclose int file = openat(directory, cases[i].file, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        autobuf struct buf written = {0};
        assert_int_equal(CONTROLLERS[i].set(&group, cases[i].value, &err), 0);
        assert_int_equal(read_all(file, 100, &written), 0);
        assert_string_equal(buf_text(&written), cases[i].text);
        assert_int_equal(unlinkat(directory, cases[i].file, 0), 0);
    }
    assert_int_equal(rmdir(path), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cgroups_are_located),
        cmocka_unit_test(counters_are_read_by_whole_name),
        cmocka_unit_test(version_2_limits_are_spelled_as_the_kernel_wants),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
