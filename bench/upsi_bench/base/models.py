"""Reads TOML and JSON files into pydantic models. Any mistake is one line that names the file and the key."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from upsi_bench.base.errors import UsageError, unknown_name
from upsi_bench.base.sizes import parse_size
from upsi_bench.base.toml_file import read_toml

Loaded = TypeVar("Loaded", bound=BaseModel)


def require_known(kind: str, name: str, known: Iterable[str]) -> str:
    """For a validator, which must raise ValueError."""
    if name not in known:
        raise ValueError(str(unknown_name(kind, name, known)))
    return name


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def as_size(value: object) -> int:
    try:
        return parse_size(str(value))
    except UsageError as error:
        raise ValueError(str(error)) from None


Size = Annotated[int, BeforeValidator(as_size)]
Texts = Annotated[list[str], BeforeValidator(as_list)]


class Strict(BaseModel):
    """A table of a TOML file. An unknown key is a mistake, and is answered with the nearest known one."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            require_known("key", key, cls.model_fields)
        return data


def load_toml(path: Path, kind: type[Loaded]) -> Loaded:
    try:
        return kind.model_validate(read_toml(path))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except ValidationError as error:
        raise UsageError(f"{path}: {first_problem(error)}") from error
    except ValueError as error:
        raise UsageError(f"{path} is not TOML: {error}") from error


def load_json(path: Path, kind: type[Loaded], what: str) -> Loaded:
    """`what` is what errors call such a file: "a record"."""
    try:
        return kind.model_validate_json(path.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except ValidationError as error:
        raise UsageError(f"{path} is not {what}: {first_problem(error)}") from error


def first_problem(error: ValidationError) -> str:
    """As in "rows[2].values[1].link: unknown link ...", counting from 1."""
    problem = error.errors()[0]
    place = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    return f"{place.lstrip('.')}: {message}" if place else message
