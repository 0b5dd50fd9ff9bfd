from labctl.toggles.catalogue.lookup import ARCHITECTURES, TOGGLES
from tests.toggles.manual import PAGE, brought_up_to_date


def test_the_manuals_tables_are_those_of_the_catalogue():
    page = PAGE.read_text()
    assert page == brought_up_to_date(page), "run `python -m tests.toggles.manual`"
    assert all(f"<!-- generated: {name} -->" in page for name in ("toggles", *ARCHITECTURES))


def test_every_switch_is_a_toggle():
    assert {row.name for rows in ARCHITECTURES.values() for row in rows} <= {*TOGGLES}
