import pytest

from labctl.history.store import History
from labctl.importers.records import ImportOptions
from labctl.importers.store import import_results
from labctl.operations.results import load_summary


@pytest.fixture
def imported(tmp_path):
    """A function that imports files with the given contents, and returns the summary of their one experiment."""
    with History() as history:

        def import_contents(*contents, into=None, **options):
            files = [tmp_path / f"file{number}" for number in range(1, len(contents) + 1)]
            for file, content in zip(files, contents, strict=True):
                file.write_bytes(content.encode() if isinstance(content, str) else content)
            (id,) = import_results(history, files, ImportOptions(**options), into=into)
            return load_summary(history, id)

        import_contents.history = history
        yield import_contents
