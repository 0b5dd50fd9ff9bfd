"""Seeded property tests for the parsers of GRUB's files. Each writes a file from a model, and must get that back."""

import re
import shlex
from dataclasses import dataclass

from hypothesis import given, settings
from hypothesis import strategies as st

from labctl.toggles.boot.grub_config import PARAMETERS_PLACEHOLDER, menu_entries, parse_environment, quote_for_grub
from labctl.toggles.boot.loaders.entry_files import entry_path, entry_text, setup_from_entry_files
from labctl.toggles.cmdline import normalise, split_arguments

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)

titles = st.text("ab é(),'{}#", min_size=1, max_size=6).map("Linux {}".format)
# The arguments of GRUB's `linux` command, without their quotes.
arguments = st.lists(st.from_regex(r"[a-c]{1,3}(=[a-c ;'\"\\#{}]{1,4})?", fullmatch=True), max_size=4)


@dataclass
class Item:
    """An item of the menu. A submenu has `children`, and only this system's Linux kernels have a `version`."""

    text: str
    names: list
    version: str | None = None
    arguments: list | None = None
    children: list | None = None


def as_the_kernel_gets(arguments):
    """Return the command line that GRUB's `grub_create_loader_cmdline` makes."""
    escaped = [re.sub(r"""[\\'"]""", r"\\\g<0>", argument) for argument in arguments]
    return " ".join(f'"{argument}"' if " " in argument else argument for argument in escaped)


def single_quoted(text):
    return "'" + text.replace("'", "'\\''") + "'"


@st.composite
def menus(draw, path=""):
    items = []
    for position in range(draw(st.integers(1, 3))):
        number, indent = f"{path}{position}", draw(st.sampled_from(["", "\t", "  "]))
        kind = draw(st.sampled_from(["linux", "linux", "firmware", "other system", *["submenu"] * (len(path) < 4)]))
        title, id_option = (
            f"{draw(titles)} {number}",
            draw(st.sampled_from(["$menuentry_id_option ", "--id ", "--id="])),
        )
        quoted = draw(st.sampled_from([single_quoted(title), f'"{title}"']))
        head = f"{quoted} --class os {id_option}{draw(st.sampled_from([str, single_quoted]))(f'id-{number}')}"
        item = Item("", [str(position), title, f"id-{number}"])
        if kind == "submenu":
            item.children = draw(menus(f"{number}."))
            item.text = f"{indent}submenu {head} {{\n{''.join(child.text for child in item.children)}{indent}}}\n"
        elif kind == "firmware":
            item.text = f"{indent}menuentry {head} {{" + draw(st.sampled_from([" fwsetup }\n", "\n\tfwsetup\n}\n"]))
        else:
            words, suffix = draw(arguments), draw(st.sampled_from(["", "16", "efi"]))
            item.text = (
                f"{indent}menuentry {head} {{\n\tsavedefault\n\tinsmod ext2\n\t# linux /vmlinuz-0 }}\n"
                f"\tlinux{suffix}\t/vmlinuz-6.{number} {' '.join(map(single_quoted, words))}\n"
                f"\tinitrd{suffix} /initrd-6.{number}\n{indent}}}\n"
            )
            if kind == "linux":
                item.version, item.arguments = f"6.{number}", words
            else:
                marker = "/etc/grub.d/08_os-prober ###\n"
                item.text = f"### BEGIN {marker}{item.text}### END {marker}"
        items.append(item)
    return items


def kernels_in(items):
    return [kernel for item in items for kernel in (kernels_in(item.children or []) if not item.version else [item])]


def config_of(items, default):
    return (
        'if [ "${next_entry}" ] ; then\n   set default="${next_entry}"\nelse\n'
        f'   set default="{default}"\nfi\nfunction load_video {{\n  insmod vga\n}}\n'
    ) + "".join(item.text for item in items)


@seeded
@given(menus())
def test_each_kernel_of_this_system_is_found_with_its_own_files_and_parameters(items):
    entries, _ = menu_entries(config_of(items, "0"), {})
    assert [(entry.version, entry.cmdline) for entry in entries] == [
        (item.version, as_the_kernel_gets(item.arguments)) for item in kernels_in(items)
    ]
    for entry in entries:
        wanted = ["insmod", "ext2", "linux", f"/vmlinuz-{entry.version}", PARAMETERS_PLACEHOLDER, "initrd"]
        assert re.sub("16|efi", "", entry.script).split() == [*wanted, f"/initrd-{entry.version}"]


@seeded
@given(menus(), st.data(), st.booleans())
def test_the_default_is_the_entry_that_grub_would_start(items, data, saved):
    names, level = [], items
    while level:
        item = data.draw(st.sampled_from(level))
        names.append(data.draw(st.sampled_from(item.names)))
        level = item.children
    default = ">".join(names)
    environment = parse_environment(f"next_entry=\nsaved_entry={default}\n" if saved else "saved_entry=1\n")
    _, entry = menu_entries(config_of(items, "${saved_entry}" if saved else default), environment)
    assert (entry and entry.version) == item.version


@seeded
@given(menus(), st.data())
def test_a_file_that_was_cut_or_spoilt_gives_no_kernel_that_it_does_not_have(items, data):
    config = config_of(items, "0")
    start, length = data.draw(st.integers(0, len(config))), data.draw(st.integers(0, 200))
    spoilt = config[:start] + data.draw(st.text("{}'\"\\\n>", max_size=3)) + config[start + length :]
    entries, default = menu_entries(spoilt, {})
    assert all(f"-{entry.version}" in spoilt for entry in entries)
    assert default in [*entries, None]


@seeded
@given(arguments)
def test_the_running_kernels_parameters_reach_the_next_boot_unchanged(words):
    # With a double quote in an argument, the kernel splits the line in other places than GRUB did.
    running = as_the_kernel_gets(word.replace('"', "") for word in words)
    script = " ".join(map(quote_for_grub, split_arguments(running)))
    next_boot = as_the_kernel_gets(shlex.split(script))
    assert [*map(normalise, split_arguments(next_boot))] == [*map(normalise, split_arguments(running))]


@seeded
@given(st.dictionaries(st.from_regex(r"[a-z_]{1,8}", fullmatch=True), st.text("a =>$#'\"é", max_size=8)))
def test_the_environment_is_read_back(variables):
    assert parse_environment("".join(f"{name}={value}\n" for name, value in variables.items())) == variables


@seeded
@given(
    st.lists(st.sampled_from(["ro", "a=b", "$kernelopts", "${kernelopts}", "$unset"]), min_size=1, max_size=3),
    st.sampled_from([" ", "\t", "    "]),
    st.sampled_from(["\n", "\r\n", " \n\n", "\n# linux /vmlinuz-0\n", "\n  # options 0\n"]),
    st.randoms(use_true_random=False),
)
def test_an_entry_file_is_read_alike_however_it_is_laid_out(options, gap, line_end, random):
    copied = [("linux", "/vmlinuz-6.1"), ("initrd", "/microcode"), ("initrd", "/initrd $tuned"), ("version", "6.1")]
    pairs = random.sample([*copied, ("title", "Linux"), ("id", "a")], k=6) + [("options", text) for text in options]
    text = "".join(f"{key}{gap}{value}{line_end}" for key, value in pairs)
    path = entry_path("/boot", "a")
    setup = setup_from_entry_files({path: text}, path, {}, {"kernelopts": "quiet"})
    expanded = ["quiet" if "kernelopts" in option else option for option in options if option != "$unset"]
    assert (setup.default_kernel, setup.default_cmdline.split()) == ("6.1", expanded)
    own_lines = entry_text(setup.kernels["6.1"], ["nopti"]).splitlines()
    assert own_lines[1:] == [*(" ".join(pair) for pair in pairs if pair in copied), "options nopti"]
