"""What every importer is given, and what it gives back."""

from dataclasses import dataclass, field
from typing import Any, Literal

from labctl.model.results import Better, Run, Sample, Status

Decimal = Literal["point", "comma"]

UNKNOWN_HOST = "imported"


@dataclass(frozen=True)
class ImportOptions:
    """The user's word on what the files don't say."""

    profiles: tuple[str, ...] = ()
    host: str | None = None
    case: str | None = None
    name: str | None = None
    baseline: str | None = None
    decimal: Decimal | None = None
    better: Better | None = None


@dataclass(frozen=True)
class SourceExperiment:
    """The experiment that a run came from, as far as its file says."""

    label: str = ""
    started: float | None = None
    name: str = field(default="", compare=False)
    baseline: str = field(default="", compare=False)
    margin: float | None = field(default=None, compare=False)


@dataclass(frozen=True)
class ImportedRun:
    """One run from a file. Its profile is empty where the file names none."""

    run: Run
    origin: SourceExperiment = SourceExperiment()
    host_status: Status = "done"
    facts: dict[str, Any] = field(default_factory=dict)
    samples: tuple[Sample, ...] = ()
    output: str = ""


@dataclass(frozen=True)
class ParsedFile:
    entries: list[ImportedRun]
    warnings: list[str] = field(default_factory=list)
