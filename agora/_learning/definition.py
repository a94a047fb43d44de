"""A task's contract, where a model may have to complete it, and the public face of the parser."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from agora._errors import AgoraError, TaskError, setting_error
from agora._learning.learner import Learner, log
from agora._learning.parser import design_task, read_function
from agora._models.choosing import ModelSetting, as_model
from agora._schema.contract import (
    Contract,
    Overrides,
    build_contract,
    check_signature,
    untyped_declarations,
)
from agora._schema.declared_errors import DeclaredErrors
from agora._schema.effect import Effect, check_effect
from agora._schema.functions.docstrings import read_type
from agora._schema.functions.signature import MISSING, Declaration, Signature, read_signature
from agora._schema.task_schema import TaskSchema
from agora._store.base import StoreError
from agora._store.opening import LazyStore, StoreSetting


class TaskSchemaGenerator:
    """Has a model fill in what a task's definition leaves open. Each answer is stored.

    Args:
        model: As for a `Sender`.
        store: Where answers are kept. As a `parser=`, it uses its sender's or receiver's store.
    """

    def __init__(self, model: ModelSetting, *, store: StoreSetting = None) -> None:
        self._model = as_model(model)
        self._learner = Learner(self._model, LazyStore(store))

    def from_function(
        self,
        func: Callable[..., Any],
        description: str | None = None,
        input_schema: Mapping[str, Any] | None = None,
        output_schema: Mapping[str, Any] | None = None,
    ) -> TaskSchema:
        """Like `TaskSchema.from_function`, with missing types filled in."""
        overrides = Overrides(description, input_schema, output_schema)
        definition = Definition(read_signature(func), overrides, None, self, self._learner)
        # Reading `contract` would do without a description. Here, a failure to get one is raised.
        if definition.pending:
            definition.parse()
        return TaskSchema._trusted(*definition.contract.stated)

    def from_text(
        self,
        text: str,
        description: str | None = None,
        input_schema: Mapping[str, Any] | None = None,
        output_schema: Mapping[str, Any] | None = None,
    ) -> TaskSchema:
        """Make a schema from a description. Each argument given replaces that part."""
        design = design_task(self._learner, text)
        return TaskSchema(
            design.description if description is None else description,
            design.input_schema if input_schema is None else input_schema,
            design.output_schema if output_schema is None else output_schema,
        )


ParserSetting = TaskSchemaGenerator | bool | None


def check_parser(parser: object) -> None:
    """Raise a setting error unless this is a value that `parser=` accepts."""
    if not isinstance(parser, ParserSetting):
        raise setting_error(
            f"parser= must be True or an agora.TaskSchemaGenerator(model), not {parser!r}."
        )


class Definition:
    """Holds the contract of a decorated function.

    The contract is built at once, unless the parser has to fill in types or a description. Then it
    is built at first use, so that importing the function's module makes no model call.

    Attributes:
        pending: Whether the parser has yet to complete the contract.
    """

    def __init__(
        self,
        signature: Signature,
        overrides: Overrides,
        task_id: str | None,
        parser: ParserSetting,
        learner: Learner,
        *,
        effect: Effect | None = None,
        examples: Iterable[Any] = (),
        raises: Iterable[type[TaskError]] = (),
    ) -> None:
        self._errors = DeclaredErrors(raises, signature.namespace)
        self._effect = check_effect(effect)
        self._examples = list(examples)
        check_parser(parser)
        check_signature(signature, overrides)
        self.signature = signature
        self._overrides = overrides
        self._learner = learner
        self._model = parser._model if isinstance(parser, TaskSchemaGenerator) else learner.model
        self._untyped: list[str] = []
        self._lacks_description = False
        if parser:
            self._untyped = [
                declaration.name for declaration in untyped_declarations(signature, overrides)
            ]
            self._lacks_description = overrides.description is None and not signature.description
        # With stand-ins for the missing types, any other fault shows now and not at first use.
        provisional = self._filled(dict.fromkeys(self._untyped, "Any"))
        self._contract = self._build(provisional, task_id)
        self.task_id = self._contract.task_id
        self.pending = bool(self._untyped) or self._lacks_description
        # With no model, only a stored answer can help, so its absence is reported now.
        if self._untyped and self._model is None:
            with contextlib.suppress(StoreError):  # the store may be back by the first use
                self.parse()

    @property
    def contract(self) -> Contract:
        """The contract, completed if need be. If only a description is lacking, it does without."""
        if self.pending:
            try:
                self.parse()
            except AgoraError as error:
                # A store that is down may hold the description that a binding was learnt with.
                if self._untyped or isinstance(error, StoreError):
                    raise
                log.warning("%s goes without a description: %s", self.task_id, error)
                self.pending = False
        return self._contract

    def parse(self) -> None:
        """Complete the contract from the stored answer, or else by asking the model."""
        answer = read_function(
            self._learner,
            self._model,
            self.task_id,
            self.signature,
            self._untyped,
            describe=self._lacks_description,
        )
        signature = self._filled(answer.get("types", {}), answer.get("description"))
        self._contract = self._build(signature, self.task_id)
        self.pending = False

    def _build(self, signature: Signature, task_id: str | None) -> Contract:
        contract = build_contract(signature, self._overrides, task_id)
        contract = replace(contract, effect=self._effect, errors=self._errors)
        return contract.with_examples(self._examples)

    def _filled(self, types: Mapping[str, str], description: str | None = None) -> Signature:
        """Return the signature with its missing types, and its description, filled in."""

        def fill(declaration: Declaration) -> Declaration:
            if declaration.type is MISSING and declaration.name in types:
                return replace(declaration, type=read_type(types[declaration.name], {}))
            return declaration

        signature = self.signature
        return replace(
            signature,
            description=description or signature.description,
            parameters=tuple(map(fill, signature.parameters)),
            result=fill(signature.result),
        )
