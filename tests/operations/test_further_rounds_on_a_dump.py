"""Further rounds must run on the dump that the earlier ones had."""

import pytest

from labctl.errors import InputError
from labctl.history.store import History
from labctl.history.writer import Recorder
from labctl.hosts.login import Login
from labctl.operations.planning import prepare_extension
from labctl.recipe.loading import load_recipe
from labctl.servers.dump_file import inspect_dump
from tests.reports.examples import BASE, runs, store


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda dump: dump.write_text("CREATE TABLE other ();"), "has changed since"),
        (lambda dump: dump.unlink(), "can't be read"),
    ],
)
async def test_an_extension_is_refused_in_the_plan_if_the_dump_has_changed(tmp_path, change, message):
    (dump := tmp_path.resolve() / "shop.dump").write_text("CREATE TABLE t ();")
    (script := tmp_path / "a.sql").write_text("SELECT 1;")
    recipe = load_recipe("quick", settings=[f"server.dump={dump}", f"scripts={script}"])
    saved_state = {}
    inspect_dump(dump).require_unchanged(saved_state)
    with History() as history:
        id = store(history, runs({"as-is": BASE}, host="local"), recipe=recipe.to_json())
        Recorder(history, id, "local").set_value("kept", saved_state)
        change(dump)
        with pytest.raises(InputError, match=rf"shop\.dump {message}"):
            await prepare_extension(id, 1, Login(), history)
