"""Adding to an imported experiment."""

from dataclasses import asdict

from labctl.history.serialise import to_json
from labctl.history.store import History
from labctl.model.experiment import Experiment


def extend_experiment(history: History, experiment: Experiment) -> None:
    """Store its further hosts, profiles and warnings, and its name and baseline."""
    with history.db.transaction():
        history.db.execute(
            "UPDATE experiments SET name = ?, baseline = ?, warnings = ? WHERE id = ?",
            *(experiment.name, experiment.baseline, to_json(experiment.warnings), experiment.id),
        )
        for host in experiment.hosts:
            history.db.execute(
                "INSERT INTO hosts (experiment, host, status, restored, profiles, warnings, facts, plan, survey) "
                "VALUES (?, ?, ?, 1, ?, '[]', ?, '{}', '{}') "
                "ON CONFLICT (experiment, host) DO UPDATE SET profiles = excluded.profiles",
                *(experiment.id, host.host, host.status, to_json([*map(asdict, host.profiles)]), to_json(host.facts)),
            )
