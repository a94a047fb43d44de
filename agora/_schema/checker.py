"""jsonschema, with a bound on the work that any schema and value can cause."""

import datetime
import functools
import re
import uuid
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators
from jsonschema.exceptions import best_match
from pydantic_core import SchemaError as PatternError
from pydantic_core import SchemaValidator, core_schema
from referencing import Registry
from referencing.exceptions import Unresolvable

from agora._errors import printable
from agora._json import BadValue, Path, TooComplex, identity
from agora._schema import steps
from agora._schema.walk import Schema, subschemas

MAX_PROBLEMS = 10

_Keyword = Callable[[Any, Any, Any, Any], Iterator[ValidationError]]


@functools.lru_cache(maxsize=1024)
def _matcher(pattern: str) -> Callable[[str], object]:
    try:  # pydantic's engine takes linear time
        return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python
    except PatternError:  # it lacks look-around and back-references
        return re.compile(pattern).search


def _pattern(_: Any, pattern: str, value: Any, __: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and not _matcher(pattern)(value):
        yield ValidationError(f"should match the pattern {pattern!r}")


def _unique_items(_: Any, wanted: bool, value: Any, __: Any) -> Iterator[ValidationError]:
    if wanted and isinstance(value, list) and len(set(map(identity, value))) < len(value):
        yield ValidationError("items should be unique")


def _multiple_of(_: Any, unit: float, value: Any, __: Any) -> Iterator[ValidationError]:
    # In decimal, as the numbers were written: 19.99 is a multiple of 0.01, but not as floats.
    if type(value) in (int, float) and Fraction(str(value)) % Fraction(str(unit)):
        yield ValidationError(f"should be a multiple of {unit}")


def _one_of(how_many: str) -> _Keyword:
    """`anyOf` and `oneOf` that stop at each branch's first error instead of keeping them all."""

    def check(validator: Any, branches: Any, value: Any, _: Any) -> Iterator[ValidationError]:
        errors = []
        for branch in branches:
            if error := next(validator.descend(value, branch), None):
                errors.append(error)
            elif how_many == "anyOf":
                return
        if len(branches) - len(errors) > 1:
            yield ValidationError("should fit exactly one of the allowed forms")
        elif len(branches) == len(errors):
            yield ValidationError("fits none of the allowed forms", context=errors)

    return check


def _metered(keyword: _Keyword) -> _Keyword:
    def check(validator: Any, setting: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
        steps.take(len(setting) if isinstance(setting, list) else 1)
        return keyword(validator, setting, value, schema)

    return check


_STOCK: dict[str, Any] = dict(Draft202012Validator.VALIDATORS)
_Validator: Any = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator,
    {
        "pattern": _pattern,
        "multipleOf": _multiple_of,
        "uniqueItems": _unique_items,
        **{name: _metered(_one_of(name)) for name in ("anyOf", "oneOf")},
        **{name: _metered(_STOCK[name]) for name in ("$ref", "allOf")},
    },
)


def _format(shape: str, parse: Callable[[str], object]) -> Callable[[object], bool]:
    fits = re.compile(shape).match
    return lambda value: not isinstance(value, str) or bool(fits(value) and parse(value))


_FORMATS = FormatChecker(formats=())
for _name, _check in {
    "date": _format(r"\d{4}-\d\d-\d\d$", datetime.date.fromisoformat),
    "date-time": _format(r"\d{4}-\d\d-\d\d[T ]", datetime.datetime.fromisoformat),
    "time": _format(r"\d\d:", datetime.time.fromisoformat),
    "uuid": _format("", uuid.UUID),
}.items():
    _FORMATS.checks(_name, raises=ValueError)(_check)


class Checker:
    def __init__(self, schema: Schema) -> None:
        for _, node in subschemas(schema):
            try:
                if "pattern" in node:
                    _matcher(node["pattern"])
                for pattern in node.get("patternProperties", ()):
                    re.compile(pattern)
            except re.error as error:
                raise BadValue.at((), f"bad pattern {error.pattern!r}: {error.msg}") from None
        self._validator = _Validator(schema, format_checker=_FORMATS, registry=Registry())

    def check(self, value: Any, size: int) -> None:
        """Raise BadValue unless `value`, which is `size` bytes as JSON, fits."""
        steps.allow(size * 10)  # a step here is one branch; in pydantic it is a whole union
        try:
            errors = list(islice(self._validator.iter_errors(value), MAX_PROBLEMS))
        except RecursionError:
            raise TooComplex.at((), "the value or its schema is nested too deeply") from None
        except (Unresolvable, OverflowError) as error:
            raise BadValue.at((), f"cannot be checked ({printable(error, 200)})") from None
        if errors:
            raise BadValue(_problem(best_match([error])) for error in errors)


def _problem(error: ValidationError) -> tuple[Path, str]:
    # jsonschema's messages quote the value, which may be a secret or very long.
    why = error.message.replace(repr(error.instance), "the value", 1)
    return tuple(error.absolute_path), printable(why, 200)
