"""The commands that plan, start and stop experiments."""

from typing import Annotated

import typer

from labctl.cli import completion, options


def recipes(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", autocompletion=completion.recipes)] = None,
) -> None:
    """List the recipes, or print one to copy and edit."""
    from labctl import files, paths
    from labctl.cli import terminal
    from labctl.errors import InputError

    if name:
        from labctl.recipe.document import find_recipe

        return terminal.show(files.read_text(find_recipe(name), files.TOML_LIMIT).rstrip("\n"))
    known = paths.named_files("recipes")
    for title, path in known.items():
        try:
            description = files.fold_keys(files.read_toml(path), str(path)).get("description", "")
        except InputError as error:
            description = f"BROKEN: {error}"
        terminal.show(f"{title:<{max(map(len, known))}}  {description}".rstrip())
    return terminal.say(f"\nYour own go in {paths.home() / 'recipes'}.")


def plan(
    recipe: options.RecipeName,
    hosts: options.Hosts = None,
    profiles: options.Profiles = None,
    each: options.Each = False,
    settings: options.Settings = None,
    rounds: options.Rounds = None,
    budget: options.Budget = None,
    seed: options.Seed = None,
    sysroot: options.Sysroot = None,
    as_json: options.Json = False,
    ssh_config: options.SshConfig = None,
) -> None:
    """Show what a recipe would change and how long it would take. Touches nothing."""
    from labctl.cli import running

    request = running.request(recipe, hosts, profiles, each, settings, rounds, budget, seed)
    running.show_plan(request, sysroot, as_json)


def run(
    recipe: options.RecipeName,
    hosts: options.Hosts = None,
    profiles: options.Profiles = None,
    each: options.Each = False,
    settings: options.Settings = None,
    rounds: options.Rounds = None,
    budget: options.Budget = None,
    seed: options.Seed = None,
    yes: options.Yes = False,
    detach: options.Detach = False,
    as_json: options.Json = False,
    max_cost: options.MaxCost = None,
    ssh_config: options.SshConfig = None,
) -> None:
    """Measure a recipe's workloads under its profiles, and judge the difference."""
    from labctl.cli import running
    from labctl.operations.experiments import prepare

    request = running.request(recipe, hosts, profiles, each, settings, rounds, budget, seed)
    running.run_and_report(lambda login, history: prepare(request, login, history), yes, detach, as_json, max_cost)


def replay(
    id: options.Id,
    hosts: options.Hosts = None,
    yes: options.Yes = False,
    detach: options.Detach = False,
    as_json: options.Json = False,
    max_cost: options.MaxCost = None,
    ssh_config: options.SshConfig = None,
) -> None:
    """Run a stored experiment's recipe and seed again, on the same or other hosts."""
    from labctl.cli import running
    from labctl.operations.experiments import prepare_replay

    running.run_and_report(
        lambda login, history: prepare_replay(history.find(id), hosts or [], login, history),
        yes,
        detach,
        as_json,
        max_cost,
    )


def resume(
    id: options.Id,
    yes: options.Yes = False,
    detach: options.Detach = False,
    as_json: options.Json = False,
    max_cost: options.MaxCost = None,
    ssh_config: options.SshConfig = None,
) -> None:
    """Go on with an experiment that was stopped, interrupted or failed."""
    from labctl.cli import running
    from labctl.operations.experiments import prepare_resume

    running.run_and_report(
        lambda login, history: prepare_resume(history.find(id), login, history), yes, detach, as_json, max_cost
    )


def stop(id: options.Id) -> None:
    """Stop an experiment, and wait until its hosts are restored."""
    from labctl.cli import running

    running.stop(id)
