"""The mapping between two tasks whose fields have the same names. It needs no model or plan."""

from agora._errors import AgoraError
from agora._json import BadValue
from agora._learning.mapping.apply import Move, TaskMapping
from agora._schema.comparing.comparison import Comparison, Fit
from agora._schema.contract import Contract
from agora._schema.json_schema.shapes import Shapes
from agora._schema.notes import with_aliases
from agora._wire.task_spec import TaskSpec


def map_by_name(ours: Contract, theirs: TaskSpec, *, tolerant: bool) -> TaskMapping | list[str]:
    """Return the mapping from our task to theirs, or else each way in which their schemas disagree.

    Names may differ in style (`user_id` and `userId`), or by an alias that either task lists.

    Args:
        tolerant: Whether to accept schemas that agree only for some values. See `Comparison`.
    """
    if ours.effect == "read" and theirs.notes.effect == "write":
        return ["effect: you declare that it only reads, and the receiver's task writes"]
    try:
        same_inputs = theirs.schemas.input_schema == ours.input_schema
        if same_inputs and theirs.schemas.output_schema == ours.output_schema:
            return TaskMapping(Shapes(ours.input_schema), [Move()], [Move()])

        our_inputs = Shapes(with_aliases(ours.input_schema, ours.notes.input_aliases))
        their_inputs = Shapes(with_aliases(theirs.input_schema, theirs.notes.input_aliases))
        comparison = Comparison(our_inputs, their_inputs, arguments=True, tolerant=tolerant)
        arguments = Fit(None, [])
        if not same_inputs:
            arguments = comparison.compare(our_inputs.root, their_inputs.root, "")

        their_outputs = Shapes(with_aliases(theirs.output_schema, theirs.notes.output_aliases))
        our_outputs = Shapes(with_aliases(ours.output_schema, ours.notes.output_aliases))
        # Our task returns None, and theirs promises nothing about what it returns.
        promised = Shapes(theirs.promised_output_schema)
        ignores_result = _kinds(our_outputs) == {"null"} and "any" in _kinds(promised)
        result = Fit(None, [])
        if not ignores_result:
            comparison = Comparison(their_outputs, our_outputs, arguments=False, tolerant=tolerant)
            result = comparison.compare(their_outputs.root, our_outputs.root, "result")
    except (AgoraError, BadValue) as error:
        return [str(error)]
    if arguments.problems or result.problems:
        return arguments.problems + result.problems
    result_moves = [] if ignores_result else [Move(renaming=result.renaming)]
    return TaskMapping(their_inputs, [Move(renaming=arguments.renaming)], result_moves)


def _kinds(schema: Shapes) -> set[str]:
    return {shape.kind for shape in schema.of(schema.root)}
