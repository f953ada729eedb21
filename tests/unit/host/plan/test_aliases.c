#include "host/plan/aliases.h"

#include "unit/unit.h"

static const char mountinfo[] = "1 0 8:1 / / rw - ext4 /dev/a rw\n"
                                "2 1 8:1 / /mnt/distro ro - ext4 /dev/a rw\n"
                                "3 1 8:1 /home/u/.ssh/keys /srv/my\\040keys rw - ext4 /dev/a rw\n"
                                "4 1 8:1 /home/other /srv/other rw - ext4 /dev/a rw\n"
                                "5 1 8:2 / /data rw - ext4 /dev/b rw\n"
                                "6 2 0:9 / /mnt/distro/root rw - tmpfs none rw\n"
                                "cut short\n";

static void expect(const char *hidden, const char *expected)
{
    autostrv struct strv paths = {0};
    autostrv struct strv aliases = {0};
    autostrv struct strv wanted = {0};
    strv_add(&paths, hidden);
    strv_split(&wanted, expected, ",");
    automounts struct mount_table table = {0};
    mount_table_parse(cursor_over(mountinfo, strlen(mountinfo)), &table);
    aliases_find(&table, &paths, &aliases);
    assert_int_equal(aliases.count, wanted.count);
    for_each_string (path, &wanted)
        assert_true(strv_contains(&aliases, *path));
}

static void finds_mounts_above_and_beneath(void **state)
{
    (void)state;
    expect("/home/u/.ssh", "/mnt/distro/home/u/.ssh,/srv/my keys");
    expect("/srv/other/key", "/home/other/key,/mnt/distro/home/other/key");
}

static void leaves_other_filesystems_alone(void **state)
{
    (void)state;
    expect("/data/key", "");
    expect("/root/.ssh", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_mounts_above_and_beneath),
        cmocka_unit_test(leaves_other_filesystems_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
