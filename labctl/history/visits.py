"""Reading which machine each host of each experiment was."""

from labctl.history.store import History
from labctl.model.machines import Visit


def visits(history: History) -> list[Visit]:
    """List the hosts of all experiments, without those that could not be reached."""
    query = """
        SELECT experiment, started, host, json_extract(facts, '$.machine_id'), json_extract(facts, '$.hostname'),
               json_extract(facts, '$.boot_id')
        FROM hosts JOIN experiments ON id = experiment WHERE profiles != '[]'"""
    return [Visit(*row) for batch in history.db.stream(query) for row in batch]
