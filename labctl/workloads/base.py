"""What a kind of workload implements, and what the runner gives it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Generic, Literal, Protocol, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from labctl.hosts.facts.read import Facts
from labctl.hosts.host import Host
from labctl.model.results import Metric, Sample
from labctl.servers.spec import ServerSpec
from labctl.units import parse_duration

Duration = Annotated[float, BeforeValidator(parse_duration)]
"""Seconds, written as `"90s"` or `"5m"`."""

Keyword = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
"""For `Annotated[Literal[...], Keyword]`: any letter case will do."""


class Params(BaseModel):
    """One value for each parameter of a workload.

    A list in a recipe sweeps a field, unless the field is a tuple. `model_dump(mode="json")` is what the history
    keeps and must validate again to the same, with no file at hand: a validator reads any file that the recipe
    names, from the folder in its context's `"folder"`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    displaces: ClassVar[Mapping[str, str]] = {}
    """Setting the key with `--set` drops the value's key from the recipe, as `scale` does with `size`."""

    warmup: Duration = 10
    duration: Duration = Field(60, ge=1)


@dataclass(frozen=True)
class WorkloadContext:
    """The surroundings of every workload of one experiment on one host."""

    host: Host
    facts: Facts
    """As found, before any profile, but with no more memory than all profiles leave it."""
    load_host: Host
    """Where the generator runs: `host` itself unless the recipe names another."""
    load_facts: Facts
    server: ServerSpec
    seed: int
    saved_state: MutableMapping[str, Any]
    """JSON values that must not change when the experiment is resumed: scale, calibrated rate, server build."""
    say: Callable[[str], None]
    """Tells the user what is going on: `loading pgbench's tables: 40%`."""


class RunHooks(Protocol):
    """One run, as its workload sees it."""

    def wrap(self, argv: Sequence[str]) -> list[str]:
        """The command that starts the server (or a `command` workload) under the profile's process toggles."""

    async def verify(self, pid: int) -> None:
        """Check the process toggles in a process that does the work. Every run calls this before it measures."""

    async def begin(self, server_pid: int | None) -> None:
        """The warm-up is over. The server's CPU time is that of this process and its descendants."""

    def sample(self, sample: Sample) -> None:
        """Record about a second of the run, warm-up included."""

    async def end(self) -> None:
        """The measured time is over. The server must still be running."""

    def keep(self, command: str, output: str) -> None:
        """Store the exact command and its raw output. Called for failed runs too."""


@dataclass(frozen=True)
class Measurement:
    metrics: Mapping[str, Metric]
    """The first is the headline."""
    operations_per_s: float | None = None
    """What the server's CPU time is divided by."""
    warnings: tuple[str, ...] = ()
    """Each says what was seen and a remedy."""
    derived: Mapping[str, Any] = field(default_factory=dict)
    """Parameters that were worked out on the host, such as the scale."""
    identity: Mapping[str, str] = field(default_factory=dict)
    """See `Run.identity`."""


@dataclass(frozen=True)
class Requirements:
    """What a case asks of a host, known before anything is touched."""

    seconds: float
    """About how long one run takes, with its reset and warm-up."""
    setup_seconds: float = 0
    calibration_seconds: float = 0
    """Above 0 if it calibrates, which takes one more turn under the baseline."""
    disk_bytes: int = 0
    dataset: str = ""
    """Cases that give the same name share their disk space and set-up."""
    host_wide: str | None = None
    """What it does to the whole host, as root and with consent: `drops the page cache before each run`."""
    refusals: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


P = TypeVar("P", bound=Params)


class Workload(ABC, Generic[P]):
    """One case on one host. Between calls nothing of it runs there, since the host may be rebooted."""

    kind: ClassVar[str]
    params_type: ClassVar[type[Params]]
    server_kind: ClassVar[Literal["postgresql", "valkey"] | None] = None
    unit: ClassVar[str]
    """What `Sample.rate` counts, for screens: `tps`."""

    def __init__(self, case: str, params: P, bench: WorkloadContext) -> None:
        self.case = case
        self.params = params
        self.context = bench

    @classmethod
    @abstractmethod
    def needs(
        cls, params: P, server: ServerSpec, facts: Facts, *, process_toggles: bool, load_host: bool
    ) -> Requirements:
        """Pure. The flags say whether any profile has process toggles and whether the recipe names a load host."""

    @abstractmethod
    async def prepare(self) -> None:
        """Install programs and load data, before the host is changed. Quick where that is already done."""

    @property
    def calibrates(self) -> bool:
        """Whether `calibrate` has something left to settle."""
        return False

    async def calibrate(self, trial: RunHooks) -> None:
        """Settle, under the baseline, whatever is then held for all profiles. What the trial records is dropped."""

    @abstractmethod
    async def run(self, trial: RunHooks) -> Measurement:
        """Start the server, reset and warm it, measure, and stop it. Raises RunFailed rather than guess."""
