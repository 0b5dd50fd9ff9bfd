"""Choosing a way to boot from what a host's probe found."""

import shlex

import pytest

from labctl.errors import InputError
from labctl.toggles.boot.grub_config import grub_word, menu_entries
from labctl.toggles.boot.loaders import LOADERS
from labctl.toggles.preflight import boot_setup
from tests.toggles.machines import machine

CONFIG = "/boot/grub/grub.cfg"
UBUNTU = """
if [ "${next_entry}" ] ; then
   set default="${next_entry}"
else
   set default="DEFAULT"
fi
menuentry 'Ubuntu' --class ubuntu $menuentry_id_option 'gnulinux-simple-1' {
	recordfail
	savedefault
	insmod ext2
	search --no-floppy --fs-uuid --set=root 1
	if [ "${initrdfail}" = 1 ]; then
		linux	/boot/vmlinuz-6.8.0-2 root=PARTUUID=1 ro
		initrd	/boot/microcode.cpio /boot/initrd.img-6.8.0-2
	else
		linux	/boot/vmlinuz-6.8.0-2 root=PARTUUID=1 ro panic=-1
	fi
	initrdfail
}
submenu 'Advanced' $menuentry_id_option 'gnulinux-advanced-1' {
	menuentry 'Ubuntu, with Linux 5.4.0-1' $menuentry_id_option 'gnulinux-5.4.0-1-advanced-1' {
		linux	/boot/vmlinuz-5.4.0-1 root=PARTUUID=1 ro $vt_handoff
		initrd	/boot/initrd.img-5.4.0-1
	}
}
### BEGIN /etc/grub.d/30_os-prober ###
menuentry 'Another system' {
	linux /boot/vmlinuz-4.4 root=/dev/sdb1
}
### END /etc/grub.d/30_os-prober ###
source ${config_directory}/custom.cfg
"""
KEXEC = {"@kexec": "yes", "/sys/kernel/kexec_loaded": "0", "@kernel 6.8.0-2": "/boot/vmlinuz-6.8.0-2\n/boot/initrd"}
GRUB = {"@systemd": "yes", "@grub_config": CONFIG, "@grub_tools": "grub", "@grub_fs": "ext2", CONFIG: UBUNTU}
SYSTEMD_BOOT = {
    **GRUB,
    "@LoaderInfo": "systemd-boot 252",
    "@boot_path": "/efi",
    "/efi/loader/entries/a.conf": "# note\nsort-key debian\nversion 6.8.0-2\nlinux /a/linux\noptions ro",
}
BLS = {**GRUB, CONFIG: "next_entry\nblscfg", "/boot/loader/entries/a.conf": "linux /vmlinuz-6.8.0-2"}


def test_an_entry_keeps_only_what_finds_and_loads_the_kernel():
    kernels = boot_setup(GRUB, machine()).kernels
    assert {*kernels} == {"6.8.0-2", "5.4.0-1"}
    assert kernels["6.8.0-2"].splitlines() == [
        "insmod ext2",
        "search --no-floppy --fs-uuid --set=root 1",
        "linux /boot/vmlinuz-6.8.0-2 @WORDS@",
        "initrd\t/boot/microcode.cpio /boot/initrd.img-6.8.0-2",
    ]


@pytest.mark.parametrize(
    ("default", "saved", "kernel"),
    [
        ("0", "", "6.8.0-2"),
        ("${saved_entry}", "", "6.8.0-2"),
        ("${saved_entry}", "gnulinux-advanced-1>gnulinux-5.4.0-1-advanced-1", "5.4.0-1"),
        ("Advanced>Ubuntu, with Linux 5.4.0-1", "", "5.4.0-1"),
        ("1>0", "", None),
    ],
)
def test_the_default_kernel_is_told_where_it_can_be(default, saved, kernel):
    _, entry = menu_entries(UBUNTU.replace("DEFAULT", default), {"saved_entry": saved})
    assert (entry and entry.version) == kernel


@pytest.mark.parametrize(
    ("found", "reason"),
    [
        ({**GRUB, "@grub_layers": "diskfilter mdraid1x"}, "mdraid1x"),
        ({**GRUB, "@grub_fs": "btrfs"}, "btrfs"),
        ({**GRUB, "@grub_fs": "zfs"}, "zfs"),
        ({**GRUB, "@grub_fs": ""}, "no grubenv"),
        ({**GRUB, "@grub_env": "next_entry=rescue"}, "already set to boot 'rescue'"),
        ({**GRUB, CONFIG: UBUNTU.replace("custom", "other")}, "custom.cfg"),
        ({**BLS, "@grub_env": "saved_entry=0"}, "a position"),
        ({**SYSTEMD_BOOT, "@default_line": "default @saved"}, "last entry booted"),
        ({**SYSTEMD_BOOT, "/efi/loader/entries/a.conf": ""}, "unified kernel images"),
        ({"@systemd": "yes"}, "not started by GRUB 2"),
    ],
)
def test_where_one_time_would_not_be_one_time_it_is_kexec_or_nothing(found, reason):
    with_kexec, without = boot_setup({**found, **KEXEC}, machine()), boot_setup(found, machine())
    assert (with_kexec.loader, without.loader) == ("kexec", None)
    assert reason in with_kexec.passed_over
    assert "kexec is not installed" in without.passed_over


def test_the_loader_that_ran_wins_over_tools_that_are_only_installed():
    assert boot_setup(SYSTEMD_BOOT, machine()).loader == "systemd-boot"
    assert boot_setup({**BLS, "@grub_env": "saved_entry=a"}, machine()).loader == "grub-bls"
    assert boot_setup({**GRUB, "/boot/loader/entries/a.conf": "linux /a", **KEXEC}, machine()).loader == "grub"
    assert "systemd" in boot_setup(KEXEC, machine()).passed_over


def test_kexec_can_be_chosen_and_heeds_lockdown(monkeypatch):
    monkeypatch.setenv("LABCTL_BOOT", "kexec")
    setup = boot_setup({**GRUB, **KEXEC, "/sys/kernel/security/lockdown": "none [integrity]"}, machine())
    command = LOADERS[setup.loader].arm(setup, "6.8.0-2", ["a;b", 'c="$d e"']).splitlines()[0]
    assert shlex.split(command)[3:] == ["-s", "--initrd=/boot/initrd", '--append=a;b c="$d e"']
    monkeypatch.setenv("LABCTL_BOOT", "lilo")
    with pytest.raises(InputError, match="LABCTL_BOOT"):
        boot_setup(GRUB, machine())


def test_words_stay_words_in_grubs_script():
    words = ["a;reboot", "$root", "}", "#", 'x="a b"', r"it\'s"]
    assert shlex.split(" ".join(map(grub_word, words))) == ["a;reboot", "$root", "}", "#", "x=a b", "it's"]
