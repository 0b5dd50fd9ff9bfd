"""Reading the files of one import, and giving a profile to the runs that have none."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from labctl.errors import InputError
from labctl.files import WINDOWS_1252, read_text_file
from labctl.importers.formats.registry import parse_file
from labctl.importers.records import ImportOptions, ParsedFile
from labctl.text import pluralise

MAX_FILE_BYTES = 256 << 20


def read_files(paths: Sequence[Path], options: ImportOptions) -> list[ParsedFile]:
    """Parse each file, so that every run has a profile. Raise InputError for one that is empty or given twice."""
    parsed_files = []
    paths_by_hash: dict[int, Path] = {}
    for path in paths:
        file = read_text_file(path, MAX_FILE_BYTES, allow_windows_1252=True)
        if earlier := paths_by_hash.get(hash(file.text)):
            raise InputError(f"{path} is the same as {earlier}, so its runs would count twice; leave one out")
        paths_by_hash[hash(file.text)] = path
        parsed = parse_file(file.text, str(path), options)
        if not parsed.runs:
            raise InputError(f"{path}: there are no rows to import")
        if file.encoding == WINDOWS_1252:
            warning = f"{path} is not UTF-8, and was read as Windows-1252. If names look wrong, save it as UTF-8."
            parsed = replace(parsed, warnings=[warning, *parsed.warnings])
        parsed_files.append(parsed)
    return _assign_profiles(paths, parsed_files, options.profiles)


def _assign_profiles(paths: Sequence[Path], files: Sequence[ParsedFile], profiles: Sequence[str]) -> list[ParsedFile]:
    """Give the `--profile` names to the files that name no profile: one name for all, or one each in order."""
    unnamed = [index for index, file in enumerate(files) if not file.runs[0].run.profile]
    if unnamed and not profiles:
        raise InputError(f"{paths[unnamed[0]]} doesn't say which profile was measured; name it with --profile NAME")
    if profiles and not unnamed:
        raise InputError("every file names its own profiles; leave out --profile, or choose one with --baseline")
    if len(profiles) == 1:
        profiles = [profiles[0]] * len(unnamed)
    if len(profiles) != len(unnamed):
        raise InputError(
            f"{len(profiles)} profiles for {pluralise(len(unnamed), 'file')} without one; "
            "give --profile once for all of them, or once for each in the same order"
        )
    named_files = list(files)
    for index, profile in zip(unnamed, profiles, strict=True):
        runs = [replace(imported, run=replace(imported.run, profile=profile)) for imported in files[index].runs]
        named_files[index] = replace(files[index], runs=runs)
    return named_files
