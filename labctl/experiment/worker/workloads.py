"""Creating the workload for each case and profile."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from labctl.model.results import Profile
from labctl.recipe.case_toggles import cases_under, keys_by_case
from labctl.recipe.model import Case
from labctl.workloads.base import Workload, WorkloadContext
from labctl.workloads.kinds import workload_class


def create_workloads(
    cases: Sequence[Case], profiles: Sequence[Profile], context: WorkloadContext
) -> dict[str, list[Workload[Any]]]:
    """Return each profile's workloads, in the order of the cases. Each gets `context` with its own server.

    A profile that runs a case just as the baseline does shares the baseline's workload.
    """
    varied_keys = keys_by_case(cases, dict.fromkeys(name for profile in profiles for name in profile.toggles))
    baselines: dict[str, Workload[Any]] = {}

    def workload_for(case: Case, keys: dict[str, str]) -> Workload[Any]:
        baseline = baselines.get(case.name)
        if baseline and (baseline.params, baseline.context.server) == (case.params, case.server):
            return baseline
        own_context = replace(context, server=case.server, varied_keys=keys)
        workload = workload_class(case.kind)(case.name, case.params, own_context, baseline)
        baselines.setdefault(case.name, workload)
        return workload

    return {
        profile.name: list(map(workload_for, cases_under(cases, profile.toggles), varied_keys)) for profile in profiles
    }
