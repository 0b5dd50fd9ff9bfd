"""Experiments with chosen figures, stored as a worker would store them."""

import random
from dataclasses import replace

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
    """The state of a host with some of its three mitigations off."""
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


def scaled(factor, values=BASE, noise=0.002):
    chance = random.Random(str(factor))
    return [it * factor * chance.uniform(1 - noise, 1 + noise) for it in values]


def runs(sides, host="db1", case="pgbench", metric="tps", better="higher", more=lambda value: {}, **fields):
    """`sides` gives each profile's value in each round, and `more` a run's further metrics."""
    found = [
        Run(
            host,
            case,
            profile,
            round,
            metrics={metric: Metric(value, better), **more(value)},
            headline=metric,
            state=STATES.get(profile, replace(AS_IS, toggles={"thp": "never"}, settings={"thp": "never"})),
            started=STARTED + round * 60,
            ended=STARTED + round * 60 + 30,
            **{"kind": "pgbench", **fields},
        )
        for profile, values in sides.items()
        for round, value in enumerate(values, 1)
    ]
    return sorted(found, key=lambda run: run.round)


def host_metrics(tps):
    shares = {"user": 60 * tps / 1400, "system": 80 - 60 * tps / 1400, "irq": 3, "iowait": 0, "steal": 0}
    values = {f"cpu_{name}_percent": value for name, value in {"busy": 83, **shares}.items()}
    values |= {"latency_p50_us": 2e5 / tps, "context_switches_per_s": 2 * tps}
    return {name: Metric(value, "lower") for name, value in values.items()}


def store(history, measured, *, host=None, **fields):
    """`host` overrides fields of each host's record, and `fields` those of the experiment. Gives its id."""
    records = []
    for name in dict.fromkeys(run.host for run in measured):
        own = {run.profile: run.state.toggles if run.state else {} for run in measured if run.host == name}
        profiles = tuple(Profile(*it) for it in own.items())
        records.append(replace(HostRecord(name, profiles, "done", ended=STARTED + 900, facts=FACTS), **host or {}))
    experiment = Experiment(
        "cost",
        tuple(records),
        measured[0].profile,
        STARTED,
        recipe={"profiles": [{"name": it.name} for it in records[0].profiles]},
        rounds=5,
        seed=7,
        command="labctl run cost -H db1 --seed 7",
    )
    with history.db.transaction():
        id = add_experiment(history, replace(experiment, **fields))
        recorders = {it.host: Recorder(history, id, it.host) for it in records}
        for run in measured:
            recorders[run.host].add_run(run)
    return id


def fleet(history):
    """Two hosts, a sweep and a latency, under `--each`."""
    measured = []
    for host, weight in (("db1", 1), ("db2", 0.3)):
        gains = {"as-is": 0, "all-off": 0.25 * weight, "no-pti": 0.12 * weight, "no-mds": 0.05 * weight}
        for clients, level in ((1, 0.3), (4, 0.8), (16, 1)):
            sides = {name: scaled(level * (1 + gain * level), noise=0.02) for name, gain in gains.items()}
            measured += runs(sides, host, f"pgbench clients={clients}", more=host_metrics, params={"clients": clients})
        sides = {name: scaled(0.08 / (1 + gain), noise=0.01) for name, gain in gains.items()}
        measured += runs(sides, host, "kv", "latency_p50_us", "lower", kind="kv")
    return store(history, measured, recipe={"profiles": []})
