"""One experiment, read from the history. Nothing here reaches a host."""

import time
from collections import defaultdict, deque
from dataclasses import replace

from labctl.analysis.compare import compare
from labctl.history.store import History
from labctl.hosts.facts.read import Facts
from labctl.hosts.facts.vulnerabilities import WORST_FIRST, Vulnerability, classify
from labctl.model.experiment import HostRecord, LogLine, Progress
from labctl.model.results import Comparison, Run
from labctl.tui.state.sample_cache import SampleCache, mean_cores
from labctl.tui.state.snapshot import LOAD_SECONDS, ExperimentView, HostView

LOG_LINES = 500
_UNSELECTED_SAMPLE_S = 5
_MOST_SPARKS = 200
_MOST_MEAN_SECONDS = 30


class ExperimentReader:
    def __init__(self, history: History, id: int) -> None:
        self._history, self.id = history, id
        self.experiment = whole = history.experiment(id)
        self.load_host: str | None = whole.recipe.get("load_host")
        self.views = {
            it.host: HostView(it.host, "recorded", Facts.from_json(it.facts) if it.facts else None)
            for it in whole.hosts
        }
        if self.load_host:
            self.views[self.load_host] = HostView(self.load_host, "recorded")
        self.log: deque[LogLine] = deque(maxlen=LOG_LINES)
        self._exposes = {
            host.host: {it["name"]: tuple(it.get("exposes", ())) for it in host.plan.get("profiles", ())}
            for host in whole.hosts
        }
        self._curves = SampleCache(history)
        self._progress: dict[str, Progress] = {}
        self._steps: dict[str, object] = {}
        self._results: dict[str, tuple[object, tuple[Run, ...], tuple[Comparison, ...]]] = {}
        self._recorded: tuple[object, HostView] | None = None
        self._units: dict[str, str] = {}

    def refresh(self, selected: str) -> None:
        history = self._history
        self.experiment = history.experiment(self.id, brief=True)
        self._progress = history.progress(self.id)
        self.log.extend(history.log(self.id, after=self.log[-1].id if self.log else 0, last=LOG_LINES))
        facts = None
        for record in self.experiment.hosts:
            name, now = record.host, self._progress.get(record.host, Progress())
            step = (record.status, record.restored, now.step, now.round, now.profile, now.verified)
            if self._steps.get(name) != step:
                self._steps[name] = step
                facts = history.host_values(self.id, "facts") if facts is None else facts
                seen = Facts.from_json(facts[name]) if name in facts else self.views[name].facts
                self.views[name] = self._described(record, now, seen)
        if self.load_host:
            running = self.experiment.status == "running"
            link, doing = ("measured", f"#{self.id} makes the load") if running else ("recorded", "made the load")
            self.views[self.load_host] = replace(self.views[self.load_host], link=link, doing=doing)  # type: ignore[arg-type]
        for name, view in self.views.items():
            due = name == selected or not view.cores or time.time() - view.cores.time > _UNSELECTED_SAMPLE_S
            if view.link == "measured" and due:
                past = LOAD_SECONDS if name == selected and not view.cores else 1
                for sample in history.cores(self.id, name, last=past):
                    if not view.cores or sample.time > view.cores.time:
                        self.views[name] = self.views[name].sampled(sample)

    def standing(self, host: str, run_id: int | None = None) -> ExperimentView:
        """With the run of this id in view, or else the latest that has something to show."""
        host = self.experiment.hosts[0].host if host == self.load_host else host
        progress = self._progress.get(host, Progress())
        runs, comparisons = self._compared(host, progress)
        sides: dict[tuple[str, str], list[Run]] = defaultdict(list)
        for it in runs:
            if it.status == "ok" or it.id == progress.run:
                sides[it.case, it.profile].append(it)
        rates = {key: self._curves.latest_rates(side) for key, side in list(sides.items())[:_MOST_SPARKS]}
        standing = ExperimentView(self.experiment, host, progress, runs, comparisons, rates, self._exposes[host])
        if not runs:
            return standing
        run = next((it for it in runs if it.id == run_id), None)
        run = run or next((it for it in reversed(runs[-3:]) if self._curves.curve(it)), runs[-1])
        others = [it for it in sides.get((run.case, self.experiment.baseline), ()) if it.status == "ok" and it != run]
        behind = min(others, key=lambda it: (abs((it.round or 0) - (run.round or 0)), it.id), default=None)
        curve = self._curves.curve(run)
        return replace(
            standing,
            run=run,
            curve=curve,
            unit=self._unit(run, progress) if curve else "",
            behind=behind,
            behind_curve=self._curves.curve(behind) if behind else (),
        )

    def view_during(self, host: str, run: Run | None) -> HostView:
        """The host as it was while a finished run was measured."""
        view = self.views[host]
        if not run or not run.started or not run.ended:
            return view
        key = (host, run.id, view.doing, view.changed)
        if not self._recorded or self._recorded[0] != key:
            # A run's first and last moments are the server's start and stop.
            span = run.ended - run.started
            count = max(1, min(_MOST_MEAN_SECONDS, int(span / 3)))
            found = self._history.cores(self.id, host, until=run.ended - min(span / 6, 10), last=count)
            found = [it for it in found if it.time >= run.started]
            facts = _under(view.facts, run) if view.facts else None
            note = f"mean of {len(found)} s in the run"
            past = HostView(host, "recorded", facts, mean_cores(found), (), view.doing, view.error, view.changed)
            self._recorded = key, replace(past, profile=run.profile, cores_note=note)
        return self._recorded[1]

    def _described(self, record: HostRecord, now: Progress, facts: Facts | None) -> HostView:
        view, running = self.views[record.host], record.status == "running"
        where = f"round {now.round}/{self.experiment.rounds}" if now.round else ""
        doing = ", ".join(filter(None, [where, now.profile, now.step])) if running else record.status
        changed = ""
        if not record.restored and running:
            changed = f"{record.host} is changed until experiment {self.id} ends"
        elif not record.restored:
            changed = f"{record.host} is NOT restored after experiment {self.id}; run `labctl restore {record.host}`"
        return replace(
            view,
            link="measured" if running else "recorded",
            facts=view.facts if facts == view.facts else facts,
            doing=f"#{self.id} {doing}",
            error=record.error or "",
            changed=changed,
            profile=now.profile if running and now.verified else "",
        )

    def _compared(self, host: str, progress: Progress) -> tuple[tuple[Run, ...], tuple[Comparison, ...]]:
        experiment = self.experiment
        key = (progress.run, progress.runs_done, [it.status for it in experiment.hosts if it.host == host])
        if host not in self._results or self._results[host][0] != key:
            runs = self._history.runs(self.id, host=host, headline_only=True)
            comparisons = compare(
                runs, experiment.baseline, margin=experiment.margin, order=experiment.profile_names, headline_only=True
            )
            self._results[host] = key, tuple(runs), tuple(comparisons)
        return self._results[host][1:]

    def _unit(self, run: Run, progress: Progress) -> str:
        if run.id == progress.run and progress.unit:
            self._units[run.kind] = progress.unit
        if run.kind not in self._units:
            # Only now, since the workloads take long to import.
            from labctl.workloads.kinds import KINDS, workload_class

            self._units[run.kind] = workload_class(run.kind).unit if run.kind in KINDS else "a second"
        return self._units[run.kind]


def _under(facts: Facts, run: Run) -> Facts:
    if not run.state or not run.state.vulnerabilities:
        return facts
    found = {name: Vulnerability(classify(text), text) for name, text in run.state.vulnerabilities.items()}
    return replace(
        facts,
        vulnerabilities=dict(sorted(found.items(), key=lambda item: (WORST_FIRST.index(item[1].state), item[0]))),
        kernel=run.state.kernel or facts.kernel,
        cmdline=run.state.cmdline or facts.cmdline,
    )
