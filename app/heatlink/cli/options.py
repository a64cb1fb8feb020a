"""Command-line options made from the API's own models, so the two never drift apart."""

import inspect
from collections.abc import Callable
from datetime import datetime
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

DatasetOption = Annotated[str, typer.Option("--dataset", "-d", help="The dataset's name.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the answer as JSON.")]


def options_of[Command: Callable[..., None]](
    model: type[BaseModel], *left_out: str
) -> Callable[[Command], Command]:
    """Give a command that takes `**options` one flag for each of the model's fields."""

    def extend(command: Command) -> Command:
        signature = inspect.signature(command)
        parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        parameters += [
            _parameter(name, field)
            for name, field in model.model_fields.items()
            if name not in left_out
        ]
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return extend


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    kind, flag = _plain_type(field.annotation), (field.alias or name).replace("_", "-")
    default = "" if field.default in (None, [], False) else f" Default: {field.default}."
    flags = f"--{flag}/--no-{flag}" if kind is bool and field.default is not False else f"--{flag}"
    text = f"{field.description or ''}{default}".strip()
    annotation = Annotated[kind | None, typer.Option(flags, help=text, show_default=False)]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name.rstrip("_"): value for name, value in options.items() if value not in (None, [])}


def _plain_type(annotation: Any) -> Any:
    origin = get_origin(annotation)
    if origin in (Annotated, Union, UnionType):
        return _plain_type(next(part for part in get_args(annotation) if part is not NoneType))
    if annotation is datetime:  # the service reads more forms than the command line would
        return str
    return annotation if origin in (None, Literal) else list[str]
