"""Putting an experiment together, beside its plan."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType

from labctl.errors import InputError, LabError
from labctl.experiment.plan.build import make_plan
from labctl.hosts.facts.warnings import host_warnings
from labctl.operations import experiments
from labctl.recipe.loading import load_recipe
from labctl.reports.plan import consent_question, plan_text
from labctl.toggles.planning.build import available_toggles
from labctl.toggles.profiles import parse_toggles
from labctl.tui.actions.experiments import start
from labctl.tui.layouts import Layout, Track, grid
from labctl.tui.screens import new_panes
from labctl.tui.screens.base import BACK, FILTER, WIDE, BaseScreen
from labctl.tui.screens.dialogs import InputDialog
from labctl.tui.screens.new_panes import MORE
from labctl.tui.screens.toggles import Preview, TogglePicker, written
from labctl.tui.state.app_state import AppState
from labctl.tui.state.form import EACH, ExperimentForm, Parameter
from labctl.tui.state.inspection_cache import InspectionCache
from labctl.tui.widgets.panel import PanelView

_LISTS = ("hosts", "recipes", "parameters", "profiles")
_TALL = 44


class NewExperiment(BaseScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "r", "run", "run", tooltip="Check the hosts again, show the plan, and ask before starting (labctl run)"
        ),
        Binding("space,enter", "choose", "choose", tooltip="Tick, pick or edit the row (-H, RECIPE, --set, -p)"),
        Binding("tab", "turn(1)", "next list", tooltip="To the next list; a digit goes straight to one"),
        Binding("t", "toggles", "toggles", tooltip='Add a profile of toggles, or edit the one here (-p "TOGGLE...")'),
        Binding("b", "baseline", "baseline", tooltip="Compare the others against this profile (the first -p)"),
        Binding("x,delete", "reset", "reset", tooltip="Take the recipe's own value again"),
        Binding("w", "save", "save recipe", tooltip="Save these choices among your recipes (labctl recipes)"),
        Binding("y", "copy", "copy command", tooltip="Copy the equal `labctl run` line"),
        FILTER,
        BACK,
    ]

    def __init__(self, lab: AppState) -> None:
        draws = (
            lambda pad: new_panes.draw_hosts(self.scene.hosts, self.draft, pad),
            lambda pad: new_panes.draw_recipes(self._recipes, self.draft, self.panes["recipes"].row, pad),
            lambda pad: new_panes.draw_parameters(self._parameters, self.draft, pad),
            lambda pad: new_panes.draw_profiles(self._known, self._chosen, self.draft, pad),
        )
        super().__init__(
            *(PanelView(name, draws[at], number=at + 1, filters=True) for at, name in enumerate(_LISTS)),
            PanelView("plan", lambda pad: self._preview.drawing(pad), number=5),
        )
        self.current = self._open = self.panes["recipes"]
        self._recipes: dict[str, str] = new_panes.recipe_descriptions()
        self._scout = InspectionCache(lab.login, lab.history, lambda: self._take(self.draft))
        self.draft: ExperimentForm = ExperimentForm((lab.selected,))
        self.panes["hosts"].row = lab.selected
        self._parameters: list[Parameter] = []
        self._known: dict[str, Mapping[str, str]] = {}
        self._chosen: tuple[str, ...] = ()
        self._preview: Preview = Preview("")

    def on_mount(self) -> None:
        self._take(self.draft)

    def on_unmount(self) -> None:
        self._scout.close()

    def place(self) -> str:
        return "new experiment"

    def arrangement(self) -> tuple[Layout, Mapping[str, int]]:
        """Where the lists don't all fit, the others fold to a line each."""
        width, height = self.app.size
        self._open = self.current if self.current.id in _LISTS else self._open
        if width >= WIDE and height >= _TALL:
            rows = ("hosts hosts plan", "recipes recipes plan", "parameters profiles plan")
            return grid(*rows, columns=(4, 5, 6), rows=("auto", 3, 4)), {"hosts": len(self.scene.hosts) + 2}
        shares: list[Track] = [1 if name == self._open.id else "auto" for name in _LISTS]
        return grid(*(f"{name} plan" for name in _LISTS), rows=shares), {}

    def renew(self) -> None:
        self.panes["hosts"].redraw()

    def conditions(self) -> Mapping[str, Callable[[], object]]:
        pane, row = self.current.id, self.current.row
        return {
            "choose": lambda: pane in _LISTS,
            "baseline": lambda: pane == "profiles" and row not in (EACH, MORE, *self._chosen[:1]),
            "reset": lambda: pane == "parameters" and row in self.draft.values,
        }

    def on_pane_moved(self) -> None:
        self.panes["recipes"].redraw()
        self.update()

    def action_choose(self) -> None:
        draft, pane, row = self.draft, self.current.id, self.current.row
        if row is None:
            return
        if pane == "hosts":
            ticked = {*draft.hosts} ^ {row}
            self._take(replace(draft, hosts=tuple(it.name for it in self.scene.hosts if it.name in ticked)))
        elif pane == "recipes":
            self._choose_recipe(row)
        elif pane == "parameters":
            self._edit(row)
        elif row == MORE:
            self.action_toggles()
        elif row == EACH:
            self._take(replace(draft, each=not draft.each))
        else:
            self._profiles([it for it in self._chosen if it != row] if row in self._chosen else [*self._chosen, row])

    def action_baseline(self) -> None:
        self._profiles([self.current.row or "", *self._chosen])

    def action_reset(self) -> None:
        values = {key: value for key, value in self.draft.values.items() if key != self.current.row}
        self._take(replace(self.draft, values=values))

    def action_toggles(self) -> None:
        self.labctl.attempt("picking toggles", self._pick_toggles)

    def action_save(self) -> None:
        def saved(name: str | None) -> None:
            if name:
                self._recipes = new_panes.recipe_descriptions()
                self._take(ExperimentForm(self.draft.hosts, name.removesuffix(".toml")))
                self.labctl.say(f"Saved. `labctl run {self.draft.recipe}` runs it.")

        text = "Its name. It holds the parameters and profiles, but not the hosts or the seed."
        self.app.push_screen(InputDialog("Save as a recipe", text, check=self.draft.save), saved)

    def action_copy(self) -> None:
        if self._preview.command:
            self.labctl.copy(self._preview.command)

    def action_run(self) -> None:
        app = self.labctl

        async def run() -> None:
            await start(app, experiments.prepare(self.draft.request(), app.lab.login, app.lab.history))

        app.attempt("starting the experiment", run)

    def _take(self, draft: ExperimentForm) -> None:
        self.draft = draft
        try:
            self._parameters, self._known = draft.parameters(), draft.known_profiles()
            self._chosen = draft.chosen_profiles()
        except InputError:
            # The plan says what is wrong with the recipe.
            self._parameters = [Parameter(key, key, value) for key, value in draft.values.items()]
            self._known, self._chosen = {}, ()
        self._preview = self._previewed(draft)
        for pane in self.panes.values():
            pane.redraw()
        self.update()

    def _previewed(self, draft: ExperimentForm) -> Preview:
        command = ""
        try:
            request = draft.request()
            command, recipe = request.command(), request.load()
            looks = self._scout.looks(recipe, draft.hosts)
            if looks is None:
                return Preview(f"Looking at {', '.join(draft.hosts)}…", command=command)
            plan = make_plan(recipe, looks, seed=request.seed, budget_s=request.budget_s())
        except LabError as error:
            return Preview("", refusals=[str(error)], command=command)
        own = (text for it in plan.hosts for text in [*it.warnings, *host_warnings(it.inspection.facts)])
        warnings = dict.fromkeys([*plan.warnings, *own])
        # Its first line is the recipe's description, which the list of recipes has.
        text = plan_text(plan).partition("\n")[2].replace("\n\n", "\n", 1)
        text = "\n\n".join(filter(None, [text, "" if plan.refusals else consent_question(plan)]))
        return Preview(text, list(warnings), [str(it) for it in plan.refusals], command)

    def _profiles(self, names: list[str]) -> None:
        if self._known:
            self._take(self.draft.with_profiles(names))

    def _choose_recipe(self, row: str) -> None:
        def picked(name: str | None) -> None:
            if name and name != self.draft.recipe:
                self._recipes.setdefault(name, "")
                self._take(ExperimentForm(self.draft.hosts, name))

        if row == MORE:
            self.app.push_screen(
                InputDialog("A recipe from a file", "The path of a TOML file.", check=load_recipe), picked
            )
        else:
            picked(row)

    def _edit(self, row: str) -> None:
        def changed(text: str) -> ExperimentForm:
            key, equals, value = text.partition("=") if row == MORE else (row, "=", text)
            if not equals or not key.strip():
                raise InputError("write KEY=VALUE")
            return self.draft.with_value(key.strip(), value.strip())

        def typed(text: str | None) -> None:
            if text is not None and text != now.value:
                self._take(changed(text))

        now = next((it for it in self._parameters if it.key == row), Parameter(MORE, "Another key", ""))
        text = "Leave it empty for the recipe's own value. A list, such as [1, 4], sweeps a workload's parameter."
        if row == MORE:
            text = "KEY=VALUE, as for --set: server.settings.work_mem=64MB, or toggles.governor=performance."
        check = lambda text: text == now.value or changed(text)  # noqa: E731
        self.app.push_screen(InputDialog(now.label, text, now.value, check=check, suggestions=now.choices), typed)

    async def _pick_toggles(self) -> None:
        draft = self.draft
        while (looks := self._scout.looks(draft.request().load(), draft.hosts)) is None:
            await self._scout.wait()
        look = next((it for it in looks if not it.error), looks[0])
        if look.error:
            raise look.error
        row = self.current.row if self.current.id == "profiles" else None
        edited = row if row in self._chosen and row not in self._known else None
        preview = partial(self._with_toggles, edited)
        picker = TogglePicker(
            f"Toggles for a profile, as {look.host} offers them",
            available_toggles(look.facts, look.preflight),
            parse_toggles(edited) if edited else {},
            lambda toggles: self._previewed(preview(toggles)),
        )
        if self.is_active and (toggles := await self.labctl.ask(picker)):
            self.current, self.panes["profiles"].row = self.panes["profiles"], written(toggles)
            self._take(preview(toggles))

    def _with_toggles(self, edited: str | None, toggles: Mapping[str, str]) -> ExperimentForm:
        """The first profile that the user builds replaces all of the recipe's but its baseline, as `-p` does."""
        name = written(toggles)
        if edited:
            return self.draft.with_profiles([name if it == edited else it for it in self._chosen])
        return self.draft.with_profiles([*(self._chosen if self.draft.profiles else self._chosen[:1]), name])
