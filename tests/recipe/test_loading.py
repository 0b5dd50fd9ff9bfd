import json

import pytest

from labctl import paths
from labctl.errors import InputError
from labctl.model.facts import Facts
from labctl.recipe.loading import load_recipe, recipe_text
from labctl.recipe.model import Recipe

PGBENCH = '[[workloads]]\nkind = "pgbench"\n'
FULL_RECIPE = """description = "d"
rounds = 4
margin = "3%"
[server]
settings = { shared_buffers = "8GB" }
[toggles]
cmdline = "mem=32G"
[[workloads]]
kind = "pgbench"
mode = ["read", "write"]
size = "buffers"
clients = [1, 16]
[profiles.as-is]
[profiles.no-pti]
pti = "off"
"""


@pytest.fixture
def load(tmp_path):
    def loaded(text, encoding="utf-8", **options):
        (tmp_path / "r.toml").write_bytes(text.encode(encoding))
        return load_recipe(str(tmp_path / "r.toml"), **options)

    return loaded


def profiles(recipe):
    return {profile.name: dict(profile.toggles) for profile in recipe.profiles_for(Facts())}


@pytest.mark.parametrize("name", paths.named_files("recipes"))
def test_shipped_recipe_loads_and_survives_the_history(name):
    recipe = load_recipe(name)
    assert recipe.description
    assert Recipe.from_json(json.loads(json.dumps(recipe.to_json()))) == recipe


@pytest.mark.parametrize(
    ("kind", "key", "value"),
    [
        *(("pgbench", "rate", value) for value in (200, 200.5, "50%")),
        *(("kv", "rate", value) for value in (200, "50%", "max")),
        *(("slob", "clients", value) for value in (4, "cpus")),
    ],
)
def test_a_key_of_several_types_is_stored_as_written_and_without_a_warning(load, kind, key, value):
    recipe = load(f'[[workloads]]\nkind = "{kind}"\n{key} = {value!r}\n')
    assert repr(recipe.to_json()["cases"][0]["params"][key]) == repr(value)


def test_sweeps_name_their_cases_and_common_toggles_are_in_every_profile(load):
    recipe = load(FULL_RECIPE)
    assert [case.name for case in recipe.cases] == [
        f"pgbench clients={clients} mode={mode}" for clients in (1, 16) for mode in ("read", "write")
    ]
    assert profiles(recipe) == {"as-is": {"cmdline": "mem=32G"}, "no-pti": {"cmdline": "mem=32G", "pti": "off"}}
    assert (recipe.rounds, recipe.margin) == (4, 0.03)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (FULL_RECIPE, "utf-8-sig"),
        (FULL_RECIPE.replace("\n", "\r\n"), "utf-16"),
        (FULL_RECIPE, "utf-16-le"),
        (
            FULL_RECIPE.replace("kind", "Kind")
            .replace('"read"', '" READ "')
            .replace("as-is", "AS-IS")
            .replace("pti =", "PTI ="),
            "utf-8",
        ),
        (
            FULL_RECIPE.replace("workloads", "Workloads").replace('"pgbench"', '"PGBench"').replace('"off"', "false"),
            "utf-8",
        ),
    ],
)
def test_encoding_line_ends_and_letter_case_make_no_difference(load, text, encoding):
    assert load(text, encoding) == load(FULL_RECIPE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PGBENCH + "clients = []", "workloads.1.clients: the list is empty"),
        (PGBENCH + "cleints = 4", "workloads.1.cleints: unknown key; did you mean 'clients'"),
        (PGBENCH + 'duration = "5 minuts"', 'duration: .*did you mean "5 minutes"'),
        (PGBENCH + "clients = true", "clients: .*not [Tt]rue"),
        (PGBENCH + "clients = [1, 0]", "clients: must be .*, not 0"),
        (PGBENCH + 'mode = "reed"', "mode: must be 'read'"),
        (PGBENCH + PGBENCH, "two cases are called 'pgbench'"),
        (PGBENCH + f"clients = {list(range(1, 50))}\nscale = {list(range(1, 50))}", "more than 1000 cases"),
        ("round = 3\n" + PGBENCH, "round: unknown key; did you mean 'rounds'"),
        ("rounds = 0\n" + PGBENCH, "rounds: must be greater"),
        ("rounds = 1\nRounds = 2\n" + PGBENCH, "given twice"),
        ("margin = 0.5\n" + PGBENCH, "margin: write a share"),
        ("server = 1\n" + PGBENCH, "server: must be a table"),
        (PGBENCH + "[server]\ndatadir = '/x'", "did you mean 'data_dir'"),
        (PGBENCH + "[profiles.x]\nptii = 'off'", "profiles.x.ptii: .*did you mean 'pti'"),
        (PGBENCH + "[profiles.as-is]\npti = 'off'", "means no change"),
        ('[[workloads]]\nkind = "pgbnch"', "did you mean 'pgbench'"),
        ("", "workloads: there is none"),
        ("rounds = ", "not valid TOML"),
        ("\nrounds =\xa03\n", r"line 2.*'rounds =\\xa03'"),
        ("a = " + "[" * 5000 + "]" * 5000, "nested more than"),
        ("#" * 2_000_000, "larger than the limit"),
    ],
    ids=lambda text: text[-30:],
)
def test_errors_name_the_file_the_key_and_what_to_do(load, text, message):
    with pytest.raises(InputError, match=f"r.toml: .*{message}"):
        load(text)


def test_set_reaches_workloads_profiles_the_server_and_top_level_keys(load):
    settings = [
        "duration=5s",
        "scale=3",
        "clients=2",
        "profiles.no-pti.kernel=6.10",
        "server.data_dir=/mnt/x",
        "rounds=9",
    ]
    recipe = load(FULL_RECIPE, settings=[*settings, "server.settings.a.b=on", "workloads.pgbench.mode=rw"])
    (case,) = recipe.cases
    assert (case.name, case.params.duration, case.params.scale, case.params.mode) == ("pgbench", 5, 3, "rw")
    assert (case.server.data_dir, case.server.settings) == ("/mnt/x", {"shared_buffers": "8GB", "a.b": "on"})
    assert (recipe.rounds, recipe.profiles[1].toggles["kernel"]) == (9, "6.10")


@pytest.mark.parametrize(
    "setting", ["durration=5s", "duration", "profiles.none.pti=off", "a.b=1", "workloads.kv.rate=1"]
)
def test_set_refuses_a_key_that_the_recipe_has_no_place_for(load, setting):
    with pytest.raises(InputError, match="--set"):
        load(FULL_RECIPE, settings=[setting])


@pytest.mark.parametrize(
    ("asked", "names"),
    [
        (["no-pti"], ["as-is", "no-pti"]),
        (["as-is"], ["as-is"]),
        (["as-is", "as-is", "as-is"], ["as-is", "as-is#2", "as-is#3"]),
        (["ALL-OFF", "pti=off pcid=off"], ["all-off", "pti=off pcid=off"]),
    ],
)
def test_profiles_from_the_command_line(load, asked, names):
    assert list(profiles(load(FULL_RECIPE, profiles=asked))) == names


def test_each_has_twelve_rounds_unless_told_otherwise(load):
    assert [load(FULL_RECIPE, each=True, rounds=rounds).rounds for rounds in (None, 4)] == [12, 4]


def test_each_server_gets_its_own_settings(load):
    text = PGBENCH + '[[workloads]]\nkind = "kv"\n[server]\ncpus = 0\nsettings.a = 1\n[server.valkey]\nsettings.b = 2'
    assert [(case.server.cpus, case.server.settings) for case in load(text).cases] == [("0", {"a": 1}), ("0", {"b": 2})]


def test_saved_recipe_means_the_same(load, tmp_path):
    options = {"settings": ["clients=3"], "profiles": ["default", "pti=off pcid=off"], "rounds": 8}
    expected = load(FULL_RECIPE, **options)
    assert load(recipe_text(str(tmp_path / "r.toml"), **options)) == expected


def test_own_recipe_overrides_a_shipped_one():
    (paths.home() / "recipes").mkdir(parents=True)
    (paths.home() / "recipes" / "quick.toml").write_text("rounds = 99\n" + PGBENCH)
    assert load_recipe("quick").rounds == 99


@pytest.mark.parametrize(
    ("written", "asked", "skips"),
    [("true", "pti=off", True), ('"process"', "pti=off", False), ('"process"', "process-hardened", True)],
)
def test_skip_unsupported_process_applies_only_if_all_toggles_are_process_toggles(load, written, asked, skips):
    assert load(f"skip_unsupported = {written}\n{PGBENCH}", profiles=[asked]).skip_unsupported is skips


def test_versions_keep_their_zeros(load, tmp_path):
    recipe = load(PGBENCH + "duration = 1.50\n[server]\nversion = 17.10\n[profiles.old]\nkernel = 6.10")
    assert (recipe.cases[0].server.version, recipe.profiles[0].toggles["kernel"]) == ("17.10", "6.10")
    assert load(recipe_text(str(tmp_path / "r.toml"))) == recipe


@pytest.mark.parametrize(("written", "margin"), [('"0.5 %"', 0.005), ("0.1", 0.1), ("1", 0.01), ('"50%"', 0.5)])
def test_margin_is_a_percentage_or_a_small_fraction(load, written, margin):
    assert load(f"margin = {written}\n{PGBENCH}").margin == margin


@pytest.fixture
def shell_folder(tmp_path, monkeypatch):
    """Return the current folder, which has a dump and scripts, and is not the recipe's."""
    folder = tmp_path / "shell"
    (folder / "queries").mkdir(parents=True)
    for name in ("shop.dump", "a.sql", "b.sql", "queries/1.sql"):
        (folder / name).write_text("SELECT 'shell';")
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.parametrize("dump_key", ["server.dump", "server.postgresql.dump"])
def test_a_path_in_set_is_found_in_the_current_folder(shell_folder, dump_key):
    settings = [f"{dump_key}=shop.dump", 'scripts=["a.sql@9", "./b.sql"]', "workloads.1.setup=a.sql"]
    (case,) = load_recipe("quick", settings=settings).cases
    assert case.server.dump == str((shell_folder / "shop.dump").resolve())
    assert [(script.stem, script.weight) for script in case.params.scripts] == [("a", 9), ("b", 1)]
    assert case.params.setup.text == "SELECT 'shell';"
    assert load_recipe("tpch", settings=["query_dir=queries"]).cases[0].params.query_count == 1


def test_a_file_beside_the_recipe_comes_first_and_a_recipe_sees_no_other(shell_folder, tmp_path, load):
    (tmp_path / "a.sql").write_text("SELECT 'recipe';")
    (case,) = load(PGBENCH, settings=['scripts=["a.sql@9", "b.sql"]']).cases
    assert [script.text for script in case.params.scripts] == ["SELECT 'recipe';", "SELECT 'shell';"]
    with pytest.raises(InputError, match=r"b\.sql"):
        load(PGBENCH + 'scripts = ["b.sql"]')
    with pytest.raises(InputError, match=r"shell/missing\.sql"):
        load(PGBENCH, settings=["scripts=missing.sql"])


@pytest.mark.parametrize("typed", ["[a.sql@9,b.sql]", "a.sql,b.sql", "[a.sql]"])
def test_a_list_of_scripts_without_its_quotes_gets_advice(shell_folder, typed):
    with pytest.raises(InputError, match="write a list like"):
        load_recipe("quick", settings=[f"scripts={typed}"])
