"""Choosing a way to boot from the probe's output, and the scripts that each way gives."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from labctl.errors import InputError
from labctl.toggles.boot.grub_config import menu_entries, quote_for_grub
from labctl.toggles.boot.loaders import LOADERS
from labctl.toggles.boot.loaders.choose import choose_boot_setup
from labctl.toggles.restore.install import install_script
from labctl.toggles.restore.lease import lease_script
from labctl.toggles.restore.record import RestoreRecord
from labctl.toggles.restore.undo import undo_script
from labctl.toggles.runtime.settings import settings_as_found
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
    "@boot_path": "/boot/efi",
    "/boot/efi/loader/entries/a.conf": "# note\nsort-key debian\nversion 6.8.0-2\nlinux /a/linux\noptions ro",
}
BLS = {**GRUB, CONFIG: "next_entry\nblscfg", "/boot/loader/entries/a.conf": "linux /vmlinuz-6.8.0-2"}

ONE_SHOT = "/sys/firmware/efi/efivars/LoaderEntryOneShot-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
FAKE_BOOTCTL = f"""[ "$1" = set-oneshot ] || exit 0
if [ -n "$2" ]; then echo "$2" >$root{ONE_SHOT}; else rm $root{ONE_SHOT}; fi"""
FAKE_KEXEC = """printf '%s\\n' "$@" >$root/kexec.log
if [ "$1" = -l ]; then echo 1; else echo 0; fi >$root/sys/kernel/kexec_loaded"""


def test_an_entry_keeps_only_what_finds_and_loads_the_kernel():
    kernels = choose_boot_setup(GRUB, machine()).kernels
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
        ("1>0", "", "5.4.0-1"),
        ("Ubuntu, with Linux 5.4.0-1", "", None),
    ],
)
def test_the_default_kernel_is_identified_by_its_path_in_the_menu(default, saved, kernel):
    _, entry = menu_entries(UBUNTU.replace("DEFAULT", default), {"saved_entry": saved})
    assert (entry and entry.version) == kernel


@pytest.mark.parametrize(
    ("probe", "reason"),
    [
        ({**GRUB, "@grub_layers": "diskfilter mdraid1x"}, "mdraid1x"),
        ({**GRUB, "@grub_fs": "btrfs"}, "btrfs"),
        ({**GRUB, "@grub_fs": "zfs"}, "zfs"),
        ({**GRUB, "@grub_fs": ""}, "no grubenv"),
        ({**GRUB, "@grub_env": "next_entry=rescue"}, "already set to boot 'rescue'"),
        ({**GRUB, CONFIG: UBUNTU.replace("custom", "other")}, "custom.cfg"),
        ({**BLS, "@grub_env": "saved_entry=0"}, "a position"),
        ({**SYSTEMD_BOOT, "@default_line": "default @saved"}, "last entry booted"),
        ({**SYSTEMD_BOOT, "/boot/efi/loader/entries/a.conf": ""}, "unified kernel images"),
        ({"@systemd": "yes"}, "not started by GRUB 2"),
    ],
)
def test_a_loader_without_a_safe_one_shot_boot_gives_way_to_kexec_or_to_nothing(probe, reason):
    with_kexec, without = choose_boot_setup({**probe, **KEXEC}, machine()), choose_boot_setup(probe, machine())
    assert (with_kexec.loader, without.loader) == ("kexec", None)
    assert reason in with_kexec.fallback_reason
    assert "kexec is not installed" in without.fallback_reason


def test_the_loader_that_ran_wins_over_tools_that_are_only_installed():
    assert choose_boot_setup(SYSTEMD_BOOT, machine()).loader == "systemd-boot"
    assert choose_boot_setup({**BLS, "@grub_env": "saved_entry=a"}, machine()).loader == "grub-bls"
    assert choose_boot_setup({**GRUB, "/boot/loader/entries/a.conf": "linux /a", **KEXEC}, machine()).loader == "grub"
    assert "systemd" in choose_boot_setup(KEXEC, machine()).fallback_reason


async def arm(host, setup, parameters):
    await host.run("set -e\n" + LOADERS[setup.loader].arm_script(setup, "6.8.0-2", parameters))


async def disarm(host, setup):
    await host.run(LOADERS[setup.loader].disarm_function(setup) + "disarm")


@pytest.mark.parametrize(("lockdown", "options"), [("none [integrity]", ["-s"]), ("[none] integrity", [])])
async def test_kexec_can_be_chosen_and_uses_the_call_that_lockdown_allows(rhel8, monkeypatch, lockdown, options):
    monkeypatch.setenv("LABCTL_BOOT", "kexec")
    setup = choose_boot_setup({**GRUB, **KEXEC, "/sys/kernel/security/lockdown": lockdown}, machine())
    rhel8.add_tool("kexec", FAKE_KEXEC)

    def last_arguments():
        return rhel8.read("kexec.log").replace(str(rhel8.root), "").splitlines()

    await arm(rhel8, setup, ["a;b", 'c="$d e"'])
    assert last_arguments() == [
        "-l",
        "/boot/vmlinuz-6.8.0-2",
        *options,
        "--initrd=/boot/initrd",
        '--append=a;b c="$d e"',
    ]
    await disarm(rhel8, setup)
    assert last_arguments() == ["-u", *options]


async def test_systemd_boot_gets_an_entry_for_one_boot_and_another_selection_is_left_alone(rhel8):
    setup = choose_boot_setup(SYSTEMD_BOOT, machine())
    rhel8.add_tool("bootctl", FAKE_BOOTCTL)
    rhel8.write({ONE_SHOT: "rescue.conf", "/boot/efi/loader/entries/a.conf": "linux /a/linux"})
    before = rhel8.tree()
    await disarm(rhel8, setup)
    assert rhel8.tree() == before

    rhel8.path(ONE_SHOT).unlink()
    before = rhel8.tree()
    await arm(rhel8, setup, ["ro", 'c="$d e"'])
    entry = rhel8.read("/boot/efi/loader/entries/a-labctl-once.conf")
    assert entry == 'title labctl, one boot\nversion 6.8.0-2\nlinux /a/linux\noptions ro c="$d e"'
    assert rhel8.read(ONE_SHOT) == "a-labctl-once.conf"
    await disarm(rhel8, setup)
    assert rhel8.tree() == before


@pytest.mark.parametrize(
    "probe", [GRUB, {**BLS, "@grub_env": "saved_entry=a"}, SYSTEMD_BOOT, {"@systemd": "yes", **KEXEC}]
)
def test_the_joined_scripts_pass_shellcheck_and_set_every_variable_that_they_use(probe, tmp_path):
    setup = choose_boot_setup(probe, machine())
    loader = LOADERS[setup.loader]
    record = RestoreRecord(original_settings=settings_as_found(machine().files), changed_settings=("thp",))
    scripts = {
        "arm": loader.arm_script(setup, "6.8.0-2", ["ro"]),
        "undo": undo_script(record, loader.disarm_function(setup)),
        "lease": lease_script(60, 1000),
        "install": install_script(record, None, 60, 1000),
    }
    for name, text in scripts.items():
        (tmp_path / name).write_text(text)
    shellcheck = [Path(sys.executable).with_name("shellcheck"), "--shell=sh", "--severity=warning"]
    result = subprocess.run(
        [*shellcheck, "--enable=check-unassigned-uppercase", *scripts], cwd=tmp_path, capture_output=True, text=True
    )
    assert (result.returncode, result.stdout) == (0, "")


def test_an_unknown_value_of_labctl_boot_is_refused(monkeypatch):
    monkeypatch.setenv("LABCTL_BOOT", "lilo")
    with pytest.raises(InputError, match="LABCTL_BOOT"):
        choose_boot_setup(GRUB, machine())


def test_kernel_parameters_stay_text_in_grubs_script():
    parameters = ["a;reboot", "$root", "}", "#", 'x="a b"', r"it\'s"]
    assert shlex.split(" ".join(map(quote_for_grub, parameters))) == ["a;reboot", "$root", "}", "#", "x=a b", "it's"]
