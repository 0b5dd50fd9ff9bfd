import pytest

from labctl.history.store import History
from labctl.importers.importing import import_results
from labctl.importers.reading import Choices
from labctl.reports.summary import load_summary


@pytest.fixture
def imported(tmp_path):
    """Imports files with these contents, and gives the summary of the one experiment that they make."""
    with History() as history:

        def do(*contents, into=None, **choices):
            files = [tmp_path / f"file{number}" for number in range(1, len(contents) + 1)]
            for file, content in zip(files, contents, strict=True):
                file.write_bytes(content.encode() if isinstance(content, str) else content)
            (id,) = import_results(history, files, Choices(**choices), into=into)
            return load_summary(history, id)

        do.history = history
        yield do
