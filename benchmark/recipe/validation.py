"""Checks settings against a pydantic model, and says in a user's words what is wrong."""

from collections.abc import Sequence
from types import UnionType
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from benchmark.support.errors import UserError, suggest

Schema = TypeVar("Schema", bound=BaseModel)


def validate(schema: type[Schema], raw: dict[str, Any], origin: str) -> Schema:
    try:
        return schema.model_validate(raw)
    except ValidationError as error:
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise UserError(f"{origin}: " + "\n  ".join(_explain(each, schema) for each in problems)) from None


def model_at(kind: Any, place: Sequence[str | int]) -> type[BaseModel] | None:
    """The model of what lies under these keys and positions within a value of type `kind`, if it has one."""
    if isinstance(kind, UnionType):
        return next(filter(None, (model_at(member, place) for member in get_args(kind))), None)
    if get_args(kind):  # a list or a dict
        return model_at(get_args(kind)[-1], place[1:]) if place else None
    if not (isinstance(kind, type) and issubclass(kind, BaseModel)):
        return None
    if not place:
        return kind
    field = kind.model_fields.get(str(place[0]))
    return model_at(field.annotation, place[1:]) if field else None


def _explain(problem: Any, schema: type[BaseModel]) -> str:
    place, given = problem["loc"], problem["input"]
    key = ".".join(map(str, place))
    match problem["type"]:
        case "extra_forbidden":
            known = (model_at(schema, place[:-1]) or schema).model_fields
            return f"unknown key '{key}'. {suggest(place[-1], known)}"
        case "missing":
            return f"the key '{key}' is required."
        case "value_error":
            return f"{key}: {problem['ctx']['error']}".removeprefix(": ")
        case "list_type":
            return f"{key}: write a list in brackets, not {given!r}."
        case "model_type" | "dict_type":
            return f"{key}: write keys and values, as {{key: value}}, not {given!r}."
    return f"{key}: {given!r} is not allowed. {problem['msg']}."
