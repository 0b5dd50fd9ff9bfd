"""Experiments with chosen results, stored as a worker would store them."""

import random
from dataclasses import replace

from labctl.analysis.summary import summarise
from labctl.history.writer import Recorder, add_experiment
from labctl.model.experiment import Experiment, HostRecord
from labctl.model.results import HostState, Metric, Profile, Run

STARTED = 1_780_000_000.0
BASE = [1000, 1020, 990, 1010, 1005]
FACTS = {
    "model": "Xeon E5-2630 v4",
    "cpus": 40,
    "kernel": "6.1.0-9",
    "microcode": "0xb000040",
    "virtualisation": "none",
    "flags": ["pcid", "pti"],
    "memory_bytes": 128 << 30,
    "vulnerabilities": {"meltdown": {"state": "mitigated", "text": "Mitigation: PTI"}},
}
_TEXTS = {"meltdown": "Mitigation: PTI", "spectre_v2": "Mitigation: Retpolines", "mds": "Mitigation: Clear CPU buffers"}


def without(*names, **toggles):
    """Return the state of a host with some of its three mitigations off."""
    return HostState(
        toggles=toggles,
        protections={name: int(name not in names) for name in _TEXTS},
        vulnerabilities={name: "Vulnerable" if name in names else text for name, text in _TEXTS.items()},
        exposed=names,
        kernel="6.1.0-9",
        cmdline=" ".join(["ro quiet", *(f"{name}={value}" for name, value in toggles.items())]),
    )


AS_IS = without()
STATES = {
    "all-off": without(*_TEXTS, mitigations="off"),
    "no-pti": without("meltdown", pti="off"),
    "no-mds": without("mds", mds="off"),
    "as-is": AS_IS,
    "as-is#2": AS_IS,
    "process-hardened": replace(AS_IS, toggles={"process_ssbd": "on"}, protections={**AS_IS.protections, "ssbd": 2}),
}
_OTHER_STATE = replace(AS_IS, toggles={"spec_store_bypass": "force"}, protections={**AS_IS.protections, "ssbd": 1})


def scaled(factor, values=BASE, noise=0.002):
    """Return the values times `factor`, with noise that is the same on every call."""
    chance = random.Random(str(factor))
    return [value * factor * chance.uniform(1 - noise, 1 + noise) for value in values]


def runs(sides, host="db1", case="pgbench", metric="tps", better="higher", more=lambda value: {}, **fields):
    """Return runs in which `sides` gives each profile's value in each round, and `more` a run's other metrics."""
    found = [
        Run(
            host,
            case,
            profile,
            round,
            metrics={metric: Metric(value, better), **more(value)},
            headline=metric,
            state=STATES.get(profile, _OTHER_STATE),
            started=STARTED + round * 60,
            ended=STARTED + round * 60 + 30,
            **{"kind": "pgbench", **fields},
        )
        for profile, values in sides.items()
        for round, value in enumerate(values, 1)
    ]
    return sorted(found, key=lambda run: run.round)


def host_metrics(tps):
    """Return CPU and latency metrics that fit a run with this throughput."""
    shares = {"user": 60 * tps / 1400, "system": 80 - 60 * tps / 1400, "irq": 3, "iowait": 0, "steal": 0}
    values = {f"cpu_{name}_percent": value for name, value in {"busy": 83, **shares}.items()}
    values |= {"latency_p50_us": 2e5 / tps, "context_switches_per_s": 2 * tps}
    return {name: Metric(value, "lower") for name, value in values.items()}


def experiment_of(measured, *, host=None, **fields):
    """Return the experiment of these runs. `host` overrides fields of each host's record, and `fields` its own."""
    records = []
    for name in dict.fromkeys(run.host for run in measured):
        toggles = {run.profile: run.state.toggles if run.state else {} for run in measured if run.host == name}
        profiles = tuple(Profile(*entry) for entry in toggles.items())
        records.append(replace(HostRecord(name, profiles, "done", ended=STARTED + 900, facts=FACTS), **host or {}))
    experiment = Experiment(
        "cost",
        tuple(records),
        measured[0].profile,
        STARTED,
        recipe={"profiles": [{"name": profile.name} for profile in records[0].profiles]},
        rounds=5,
        seed=7,
        command="labctl run cost -H db1 --seed 7",
    )
    return replace(experiment, **fields)


def summary_of(measured, **fields):
    """Return the summary of these runs, without a history. `fields` are as for `experiment_of`."""
    return summarise(experiment_of(measured, **fields), measured)


def toggle_plan(name, value, outcome, reason=""):
    """Return a toggle's entry in a stored plan."""
    return {"name": name, "value": value, "outcome": outcome, "reason": reason}


def store(history, measured, **fields):
    """Store the runs as an experiment, and return its id. `fields` are as for `experiment_of`."""
    experiment = experiment_of(measured, **fields)
    with history.db.transaction():
        id = add_experiment(history, experiment)
        recorders = {record.host: Recorder(history, id, record.host) for record in experiment.hosts}
        for run in measured:
            recorders[run.host].add_run(run)
    return id


def fleet(history):
    """Store an `--each` experiment with two hosts, a sweep and a latency, and return its id."""
    measured = []
    for host, weight in (("db1", 1), ("db2", 0.3)):
        gains = {"as-is": 0, "all-off": 0.25 * weight, "no-pti": 0.12 * weight, "no-mds": 0.05 * weight}
        for clients, level in ((1, 0.3), (4, 0.8), (16, 1)):
            sides = {name: scaled(level * (1 + gain * level), noise=0.02) for name, gain in gains.items()}
            measured += runs(sides, host, f"pgbench clients={clients}", more=host_metrics, params={"clients": clients})
        sides = {name: scaled(0.08 / (1 + gain), noise=0.01) for name, gain in gains.items()}
        measured += runs(sides, host, "kv", "latency_p50_us", "lower", kind="kv")
    return store(history, measured, recipe={"profiles": []})
