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
    """Give the `--profile` names to the files that name no profile: one name for all, or one each in order.

    A file that compares two periods counts as two, and they stay apart even with one name or none.
    """
    unnamed = [
        (index, period)
        for index, file in enumerate(files)
        for period in dict.fromkeys(imported.period for imported in file.runs if not imported.run.profile)
    ]
    if not profiles and (nameless := [paths[index] for index, period in unnamed if not period]):
        raise InputError(f"{nameless[0]} doesn't say which profile was measured; name it with --profile NAME")
    if profiles and not unnamed:
        raise InputError("every file names its own profiles; leave out --profile, or choose one with --baseline")
    if len(profiles) <= 1:
        profiles = [" ".join([*profiles, period]).strip() for _, period in unnamed]
    if len(profiles) != len(unnamed):
        raise InputError(
            f"{len(profiles)} profiles for {pluralise(len(unnamed), 'file')} without one; "
            "give --profile once for all of them, or once for each in the same order"
        )
    for (index, period), profile in zip(unnamed, profiles, strict=True):
        runs = files[index].runs
        for position, imported in enumerate(runs):
            if imported.period == period:
                runs[position] = replace(imported, run=replace(imported.run, profile=profile))
    return list(files)
