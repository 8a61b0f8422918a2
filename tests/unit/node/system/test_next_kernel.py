import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._system import boot, grub

OLD, NEW = "5.15.0-91-generic", "5.15.0-101-generic"


def entry(title, kernel):
    return (
        f"menuentry '{title}' --class os $menuentry_id_option 'id-{title[-4:]}' {{\n\tlinux\t/vmlinuz-{kernel} ro\n}}\n"
    )


MENU = (
    "function load_video {\n  insmod all_video\n}\n"
    + entry("Ubuntu", NEW)
    + "submenu 'Advanced' $menuentry_id_option 'more' {\n"
    + entry("newest", NEW)
    + entry("recovery", NEW)
    + entry("older", OLD)
    + "}\n"
)


@pytest.mark.parametrize(
    ("default", "environment", "config", "kernel"),
    [
        ("0", "", "", NEW),
        (f"Advanced options>Ubuntu, with Linux {OLD}", "", "", OLD),
        ("saved", f"saved_entry=openEuler ({OLD}) 22.03", "", OLD),
        ("0", f"next_entry=gnulinux-{OLD}-advanced", "", OLD),
        ("0", f"saved_entry=Ubuntu, with Linux {OLD}", "", NEW),
        ("1>2", "", "", ""),
        ("saved", "saved_entry=2", "", ""),
        ("1>2", "", MENU, OLD),
        ("1>1", "", MENU, NEW),
        ("Advanced>older", "", MENU, OLD),
        ("saved", "saved_entry=more>id-lder", MENU, OLD),
        ("saved", "saved_entry=gone", MENU, NEW),
        ("0", "", entry("Ubuntu", OLD), OLD),
        ("1>2", "", "blscfg\n" + MENU, ""),
    ],
)
def test_the_next_kernel_is_named_or_unknown(default, environment, config, kernel):
    assert grub.choose_kernel([OLD, NEW], default, environment, config) == kernel


@pytest.mark.parametrize(
    ("settings", "config", "default"),
    [
        ("GRUB_TIMEOUT=5", "", "0"),
        ("GRUB_DEFAULT=0\nGRUB_DEFAULT=saved # a drop-in\n#GRUB_DEFAULT=3", "", "saved"),
        ("export GRUB_DEFAULT='1>2'\r\n", "", "1>2"),
        ("GRUB_DEFAULT=saved", '  set default="${next_entry}"\nelse\n  set default="1>2"\n', "1>2"),
        ("", 'set default="${saved_entry}"', "saved"),
    ],
)
def test_the_default_is_the_generated_one_or_the_last_that_is_set(settings, config, default):
    assert grub.default_entry(settings, config) == default


@pytest.mark.parametrize(
    ("following", "with_driver", "is_safe"),
    [(OLD, [OLD], True), (NEW, [OLD], False), ("", [OLD], False), ("", [OLD, NEW], True)],
)
def test_an_unknown_next_kernel_is_safe_only_if_each_has_the_driver(following, with_driver, is_safe):
    assert (boot.next_kernel_problem(following, [OLD, NEW], with_driver) == "") is is_safe
