from labctl.toggles.catalogue.lookup import ALL_PARAMETERS, ARCHITECTURES
from labctl.toggles.kinds.registry import TOGGLES
from tests.toggles.manual import PAGE, with_current_tables


def test_the_tables_in_the_manual_match_the_catalogue():
    page = PAGE.read_text()
    assert page == with_current_tables(page), "run `python -m tests.toggles.manual`"
    assert all(f"<!-- generated: {name} -->" in page for name in ("toggles", *ARCHITECTURES))


def test_every_catalogue_row_is_a_toggle_with_a_summary():
    assert {parameter.name for parameter in ALL_PARAMETERS} <= {*TOGGLES}
    assert [name for name, toggle in TOGGLES.items() if not toggle.summary] == []


def test_catalogue_rows_have_both_basic_modes_and_refer_only_to_rows_and_modes_that_exist():
    for table in ARCHITECTURES.values():
        modes = {parameter.name: parameter.modes for parameter in table}
        for parameter in table:
            assert {"off", "on"} <= {*parameter.modes}, parameter.name
            assert not parameter.depends_on or parameter.depends_on in modes, parameter.name
            for override in parameter.overrides:
                assert {*override.source_modes} <= {*modes[override.source]}, parameter.name
                assert {override.mode, *override.replaces} <= {*parameter.modes}, parameter.name
            for gap in parameter.gaps:
                assert {*gap.modes} <= {*modes[gap.source or parameter.name]}, parameter.name
            for rule in parameter.unsupported:
                assert {*rule.modes} <= {*parameter.modes}, parameter.name
            assert all(rule.mode in parameter.modes for rule in parameter.vector_rules), parameter.name
            for mode in parameter.modes.values():
                assert all(required in modes[name] for name, required in mode.requires.items()), parameter.name
