"""What labctl prints and stores, gathered through its command line and SQL alone.

`record.py` runs these functions against a release to write `expected/`. The tests run them against this checkout.
"""

import contextlib
import csv
import io
import json
import os
import re
import shutil
import sqlite3
import subprocess
from pathlib import Path

INPUTS = Path(__file__).with_name("inputs")
EXPECTED = Path(__file__).with_name("expected")
FORMAT_1 = Path(__file__).parents[1] / "history" / "format-1.db"

ANY = "<any>"
"""Stands for a value that depends on the machine or the moment."""
TEXT = "<text>"
"""Stands for a sentence."""
SENTENCES = "<sentences>"
"""Stands for a list of sentences, of any length."""

_SENTENCE_KEYS = {"reason", "error"}
_SENTENCE_LIST_KEYS = {"warnings", "notes", "refusals", "host_wide"}
_SEED = ("--seed", "7")


class Labctl:
    """One labctl program with a history folder of its own. It runs in `inputs/`."""

    def __init__(self, program, home):
        self.program = program
        self.home = Path(home)
        self.home.mkdir(parents=True, exist_ok=True)

    def run(self, *args, status=0, **variables):
        """Run a command, check its exit status, and return its standard output."""
        environment = {**os.environ, "LABCTL_HOME": str(self.home), **variables}
        command = [*self.program, *map(str, args)]
        done = subprocess.run(command, input="", capture_output=True, text=True, cwd=INPUTS, env=environment)
        assert done.returncode == status, f"{args} ended with {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def json(self, *args, status=0):
        """Run a command with `--json`, and return its output with placeholders for the sentences."""
        return mask_sentences(json.loads(self.run(*args, "--json", status=status)))

    @contextlib.contextmanager
    def database(self):
        """Open the history with sqlite3, and commit at the end."""
        with contextlib.closing(sqlite3.connect(self.home / "history.db", timeout=30)) as db, db:
            yield db

    def rows(self, sql, *values):
        with self.database() as db:
            return db.execute(sql, values).fetchall()

    def stored_json(self, sql, *values):
        """Return the JSON in the first row of a query for one column."""
        return json.loads(self.rows(sql, *values)[0][0])

    def host_value(self, experiment, name):
        return self.stored_json("SELECT value FROM host_values WHERE experiment = ? AND name = ?", experiment, name)


def mask_sentences(value, key=None):
    """Replace sentences by placeholders, since a release may reword them."""
    if isinstance(value, dict):
        return {name: mask_sentences(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return SENTENCES if key in _SENTENCE_LIST_KEYS else [mask_sentences(item) for item in value]
    return TEXT if key in _SENTENCE_KEYS and isinstance(value, str) else value


def keys_of(record):
    """Keep a record's keys and their order, and drop its values."""
    return dict.fromkeys(record, ANY)


def sysroot_outputs(labctl):
    """Return the JSON of `inspect` and `plan` for the copied /proc and /sys of an emulated guest."""
    sysroot = ("--sysroot", "sysroot")
    return {
        "inspect.json": labctl.json("inspect", *sysroot),
        "plan-each.json": labctl.json("plan", "command.toml", "--each", *sysroot, *_SEED),
        "plan-every-key.json": labctl.json("plan", "every-key.toml", *sysroot, *_SEED),
    }


def history_outputs(labctl):
    """Return what the commands and SQL views show of format-1.db and of one imported table."""
    shutil.copy(FORMAT_1, labctl.home / "history.db")
    labctl.run("import", "later.csv")
    with labctl.database() as db:
        db.execute("UPDATE experiments SET started = 1800000000, version = '0.1.0', description = '' WHERE id = 2")
    outputs = {
        "report.json": labctl.json("report", 1),
        "report-imported.json": labctl.json("report", 2),
        "history.json": labctl.json("history"),
        "compare.json": labctl.json("compare", 1, 2),
    }
    for level, step in {"runs": 13, "comparisons": 4, "samples": 5, "cores": 20}.items():
        header, *rows = csv.reader(io.StringIO(labctl.run("export", 1, "--level", level)))
        outputs[f"export-{level}.csv"] = [header, *rows[::step]]
    outputs["export-runs.json"] = json.loads(labctl.run("export", 1, "--format", "json"))[::45]
    for view, order in {"results": "run, metric", "timeline": "run, elapsed_s", "machines": "host"}.items():
        with labctl.database() as db:
            cursor = db.execute(f"SELECT * FROM {view} WHERE experiment = 1 ORDER BY {order}")
            rows = [["" if cell is None else str(cell) for cell in row] for row in cursor.fetchall()[::7]]
            outputs[f"view-{view}.csv"] = [[column[0] for column in cursor.description], *rows]
    return outputs


def interface(labctl):
    """Return the commands with their flags and choices, the shipped recipes, and the toggles with their values."""
    main_help = labctl.run("--help")
    lines = [f"labctl {flag}" for flag in _flags(main_help)]
    for command in re.findall(r"(?m)^  ([a-z]+)  ", main_help.partition("\nCommands:")[2]):
        lines += [f"labctl {command} {flag}" for flag in _flags(labctl.run(command, "--help"))]
    lines += [f"recipe {line.split()[0]}" for line in labctl.run("recipes").splitlines() if line[:1].strip()]
    completion = {"_LABCTL_COMPLETE": "complete_bash", "COMP_WORDS": "labctl run quick -p ", "COMP_CWORD": "4"}
    lines += [f"profile {word}" for word in labctl.run(**completion).split()]
    return {"interface.txt": lines}


def _flags(help_text):
    """List the flags in a command's help: each spelling, whether it takes a value, and each of its choices."""
    flags = []
    pattern = r"(?m)^  (-[\w-]+(?:, -[\w-]+)*)(?: (\S+))?"
    for spellings, value in re.findall(pattern, help_text.partition("\nOptions:")[2]):
        for spelling in spellings.split(", "):
            if "|" in value:
                flags += [f"{spelling} {choice}" for choice in value.strip("<>[]{}").split("|")]
            else:
                flags.append(f"{spelling} VALUE" if value else spelling)
    return flags


def new_runs(labctl):
    """Run two experiments on this machine, and return what they stored that is the same on any machine."""
    labctl.run("run", "command.toml", *_SEED)
    labctl.run("run", "servers.toml", "--rounds", 1, *_SEED)
    return {
        "stored-command.json": _stored(labctl, 1),
        "stored-servers.json": _stored(labctl, 2),
        "order.csv": run_order(labctl, 1),
    }


def run_order(labctl, experiment):
    """Return the round and profile of each run that counts, in the order in which they were measured."""
    rows = labctl.rows("SELECT round, profile FROM runs WHERE experiment = ? AND status = 'ok' ORDER BY id", experiment)
    return [["round", "profile"], *([str(number), profile] for number, profile in rows)]


def _stored(labctl, experiment):
    def host_column(name):
        return labctl.stored_json(f"SELECT {name} FROM hosts WHERE experiment = ?", experiment)

    facts, plan, kept = host_column("facts"), host_column("plan"), labctl.host_value(experiment, "kept")
    plan_keys = keys_of(plan) | {"profiles": [keys_of(profile) for profile in plan["profiles"]]}
    if plan.get("storage"):
        plan_keys["storage"] = keys_of(plan["storage"])
    return {
        "experiments.recipe": labctl.stored_json("SELECT recipe FROM experiments WHERE id = ?", experiment),
        "hosts.profiles": host_column("profiles"),
        "hosts.facts": keys_of(facts),
        "hosts.plan": plan_keys,
        "hosts.survey": keys_of(host_column("survey")),
        "states.state": keys_of(labctl.stored_json("SELECT state FROM states WHERE experiment = ?", experiment)),
        "host_values.owner": re.sub(r"^\S+@\S+|\d{4}-[\d :.-]+", "*", labctl.host_value(experiment, "owner")),
        "host_values.facts": keys_of(labctl.host_value(experiment, "facts")),
        "host_values.progress": labctl.host_value(experiment, "progress") | {"step": TEXT},
        "host_values.rounds": labctl.host_value(experiment, "rounds"),
        "host_values.kept": {key: keys_of(kept[key]) if isinstance(kept[key], dict) else ANY for key in sorted(kept)},
        "runs": _stored_runs(labctl, experiment),
    }


def _stored_runs(labctl, experiment):
    """Describe the first run of each case."""
    query = 'SELECT min(id), "case", kind, headline, params, identity FROM runs WHERE experiment = ? GROUP BY "case"'
    runs = {}
    for run, case, kind, headline, params, identity in labctl.rows(query, experiment):
        metrics = labctl.rows("SELECT metric, better FROM metrics WHERE run = ? ORDER BY position", run)
        runs[case] = {
            "kind": kind,
            "headline": headline,
            "params": keys_of(json.loads(params)),
            "identity": keys_of(json.loads(identity)),
            # Whether a run has CPU metrics depends on how long it lasted.
            "metrics": dict(metrics[:1] if kind == "command" else metrics),
        }
    return runs
