import pytest

import agora
from tests.support import fails

STYLES = {
    "google": """Forecast.

    Args:
        city (str): The city,
            by name.
        days (list[int], optional): How far.

    Returns:
        dict[str, float]: Degrees.
    """,
    "two spaces": """
    Forecast.

    Parameters:
      city (str): The city, by name.
      days (List[int]): How far.

    Returns:
      dict[str, float]: Degrees.
    """,
    "numpy": """Forecast.

    Parameters
    ----------
    city : str
        The city, by name.
    days : list of int, optional
        How far.

    Returns
    -------
    dict[str, float]
        Degrees.
    """,
    "rest": """Forecast.

    :param str city: The city, by name.
    :param days: How far.
    :type days: list[int]
    :returns: Degrees.
    :rtype: dict[str, float]
    """,
}


def schema_of(docstring):
    def forecast(city, days=()): ...

    forecast.__doc__ = docstring
    return agora.TaskSchema.from_function(forecast)


@pytest.mark.parametrize("style", STYLES)
def test_descriptions_and_types_come_from_the_docstring(style):
    schema = schema_of(STYLES[style])
    city, days = schema.input_schema["properties"].values()
    assert schema.description == "Forecast."
    assert city == {"type": "string", "description": "The city, by name."}
    assert (days["items"], days["description"]) == ({"type": "integer"}, "How far.")
    assert schema.output_schema == {
        "type": "object",
        "additionalProperties": {"type": "number"},
        "description": "Degrees.",
    }


@pytest.mark.parametrize(
    "docstring",
    [
        "Args:\n        city: Where.\n    ",
        "\n    Args:\n        city: Where.\n    ",
        "Args:\n        city: Where.\n\n    Returns:\n        Degrees.\n    ",
        "Args: city: Where.",
        ":param city: Where.",
    ],
)
def test_a_docstring_with_no_summary_line_keeps_its_descriptions(docstring):
    def f(city: str) -> int: ...

    f.__doc__ = docstring
    schema = agora.TaskSchema.from_function(f)
    assert schema.input_schema["properties"]["city"]["description"] == "Where."
    assert schema.description == ""


def test_an_annotation_wins_over_the_docstring():
    def f(n: int) -> int:
        """Count.

        Args:
            n (str): How many.

        Returns:
            Note: it may be zero.
        """

    schema = agora.TaskSchema.from_function(f)
    assert schema.input_schema["properties"]["n"]["type"] == "integer"
    assert schema.output_schema == {"type": "integer", "description": "Note: it may be zero."}


def test_a_missing_description_is_not_an_error():
    def f(n: int) -> int: ...

    assert agora.TaskSchema.from_function(f).description == ""


@pytest.mark.parametrize("text", ["a place", "Nowhere", "print('x')", "5"])
def test_docstring_words_that_name_no_type_are_not_one(text):
    with fails("invalid_schema", "'city' of forecast has no type"):
        schema_of(f"F.\n\n:param city: Where.\n:type city: {text}\n:rtype: int")


@pytest.mark.parametrize(
    ("docstring", "kind"),
    [
        ("F.\n\nArgs:\n    None\n\nReturns:\n    int: A count.", "integer"),
        ("F.\n\nReturns:\n    int", "integer"),
        ("F.\n\n:rtype: list(int)", "array"),
        ("F.\n\nReturns\n-------\nlow : int\n    Least.\nhigh : int\n    Most.", "array"),
    ],
)
def test_other_ways_to_state_a_result(docstring, kind):
    def f(): ...

    f.__doc__ = docstring
    assert agora.TaskSchema.from_function(f).output_schema["type"] == kind
