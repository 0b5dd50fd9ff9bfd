import pytest

from labctl.analysis.summary import load_summary
from labctl.history.store import History
from labctl.importers.records import ImportOptions
from labctl.importers.store import import_results


@pytest.fixture
def imported(tmp_path):
    """Imports files with these contents, and gives the summary of the one experiment that they make."""
    with History() as history:

        def do(*contents, into=None, **choices):
            files = [tmp_path / f"file{number}" for number in range(1, len(contents) + 1)]
            for file, content in zip(files, contents, strict=True):
                file.write_bytes(content.encode() if isinstance(content, str) else content)
            (id,) = import_results(history, files, ImportOptions(**choices), into=into)
            return load_summary(history, id)

        do.history = history
        yield do
