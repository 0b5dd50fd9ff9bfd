from tests.reports.examples import BASE, runs, scaled, store  # noqa: F401
