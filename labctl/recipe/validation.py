"""Validating a recipe's tables with pydantic, and turning its errors into labctl's messages."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from labctl.masking import mask_assignments
from labctl.recipe.document import Document, Table
from labctl.text import suggestion

Model = TypeVar("Model", bound=BaseModel)


def validate_table(model: type[Model], table: Table, document: Document, table_key: str) -> Model:
    """Return the table as an instance of the model. Raise InputError for the first problem, with its file and key.

    `table_key` is where the table is in the recipe, such as `workloads.1`. It is empty for the top level.
    """

    def full_key(key: str) -> str:
        return ".".join(part for part in (table_key, key) if part)

    try:
        validated = model.model_validate(table, context={"folder": document.path.parent})
    except ValidationError as error:
        key, problem = first_problem(error, model)
        raise document.error(full_key(key), problem) from error
    # pydantic takes true for 1.
    for key, value in table.items():
        if isinstance(value, bool) and type(getattr(validated, key, None)) in (int, float):
            raise document.error(full_key(key), f"must be a number, not {str(value).lower()}")
    return validated


def first_problem(error: ValidationError, model: type[BaseModel]) -> tuple[str, str]:
    """Return the key and the message of the problem to report."""
    problems = error.errors()
    # A misspelt key comes first, because it is often the cause of the other problems.
    problem = next((problem for problem in problems if problem["type"] == "extra_forbidden"), problems[0])
    key, *keys_below = [str(part) for part in problem["loc"]] or [""]

    if problem["type"] == "extra_forbidden":
        if keys_below:
            return key, f"unknown key {'.'.join(keys_below)!r}"
        return key, f"unknown key; {suggestion(key, model.model_fields)}"
    if problem["type"] == "missing":
        return key, f"{problem['loc'][-1]!r} is missing"
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if problem["type"] == "value_error":
        return key, message
    if key == "env" and keys_below:
        return key, f"{keys_below[0]} must be text or a number"
    written = problem["input"]
    shown = repr(mask_assignments(written[:1000]) if isinstance(written, str) else written)
    return key, f"{message}, not {shown[:80]}"
