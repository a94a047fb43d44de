"""Calling the providers that a function's `Depends` parameters name, and cleaning up after them.

A sync provider runs on the call's thread, and an async one on the receiver's event loop, whichever
kind the task is. No provider is given a caller's argument.
"""

import contextlib
import inspect
from collections.abc import Sequence
from typing import Any

from agora._errors import SchemaError
from agora._loops import Portal
from agora._receiver.context import Context
from agora._receiver.hooks import Hooks, Provider
from agora._schema.functions.signature import MISSING, Signature, is_generator, read_signature


def read_providers(
    signature: Signature, above: Sequence[Provider] = ()
) -> dict[Provider, Signature | None]:
    """Read each provider that a function needs, at any depth. Raises SchemaError."""
    found: dict[Provider, Signature | None] = {}
    for provider in signature.providers.values():
        if provider in above:
            raise SchemaError(f"The provider {signature.name} depends on itself.")
        own = _read_provider(provider)
        found[provider] = own
        if own is not None:
            found.update(read_providers(own, [*above, provider]))
    return found


def _read_provider(provider: Provider) -> Signature | None:
    """Return a provider's signature, or None for a built-in, which has none to read."""
    try:
        inspect.signature(provider)
    except (TypeError, ValueError):
        return None
    signature = read_signature(provider)
    for declared in signature.parameters:
        if declared.default is MISSING or declared.marker or declared.fault:
            why = declared.fault or "nothing fills it"
            raise SchemaError(
                f"{declared.label} of the provider {signature.name}: {why}. A provider takes only "
                "an agora.Context, parameters with agora.Depends, and parameters with defaults."
            )
    return signature


def call_with(signature: Signature, arguments: dict[str, Any], *first: object) -> Any:
    """Call a function with arguments by name, even those that it takes only by position."""
    keywords = dict(arguments)
    positional = [
        keywords.pop(parameter.name, parameter.default)
        for parameter in signature.python.parameters.values()
        if parameter.kind is parameter.POSITIONAL_ONLY
    ]
    return signature.function(*first, *positional, **keywords)


def enter(provider: Provider, made: Any, stack: contextlib.ExitStack, portal: Portal) -> Any:
    """Return the value of a provider that has just been called, and put its clean-up on a stack.

    The clean-up sees the exception that ends the stack, and cannot suppress it.
    """
    if inspect.isgenerator(made):
        made = contextlib.contextmanager(lambda generator: generator)(made)
    elif inspect.isasyncgen(made):
        made = contextlib.asynccontextmanager(lambda generator: generator)(made)
    elif not is_generator(provider):
        return portal.resolve(made)
    return enter_context(made, stack, portal)


def enter_context(manager: Any, stack: contextlib.ExitStack, portal: Portal) -> Any:
    """Enter a context manager, sync or async, and put its exit on a stack."""
    is_async = hasattr(manager, "__aenter__")
    value = portal.resolve(manager.__aenter__()) if is_async else manager.__enter__()

    def leave(*exception: Any) -> None:
        if is_async:
            portal.resolve(manager.__aexit__(*exception))
        else:
            manager.__exit__(*exception)

    stack.push(leave)
    return value


class Dependencies:
    """The values of one call's providers. Each is made once, however many parameters need it.

    Args:
        signatures: What `read_providers` gave for the task.
        hooks: Those of the receiver, and then those of any that it included the task from.
        stack: Takes the clean-ups.
    """

    def __init__(
        self,
        signatures: dict[Provider, Signature | None],
        hooks: Sequence[Hooks],
        context: Context,
        stack: contextlib.ExitStack,
        portal: Portal,
    ) -> None:
        self._signatures = signatures
        self._hooks = hooks
        self._context = context
        self._stack = stack
        self._portal = portal
        self._values: dict[Provider, Any] = {}
        self._being_made: set[Provider] = set()

    def arguments_for(self, signature: Signature) -> dict[str, Any]:
        """Return the value of each parameter that the receiver fills."""
        arguments = {name: self._value_of(each) for name, each in signature.providers.items()}
        if signature.context:
            arguments[signature.context] = self._context
        return arguments

    def _value_of(self, provider: Provider) -> Any:
        if provider not in self._values:
            if provider in self._being_made:
                raise SchemaError(f"The override of {provider!r} depends on what it replaces.")
            self._being_made.add(provider)
            self._values[provider] = self._make(provider)
        return self._values[provider]

    def _make(self, provider: Provider) -> Any:
        for hooks in self._hooks:
            if provider in hooks.overrides:
                return self._call(hooks.overrides[provider])
        for hooks in self._hooks:
            if provider in hooks.lifespan_values:
                return hooks.lifespan_values[provider]
        return self._call(provider)

    def _call(self, provider: Provider) -> Any:
        is_known = provider in self._signatures
        signature = self._signatures[provider] if is_known else _read_provider(provider)
        if signature is None:
            made = provider()
        else:
            made = call_with(signature, self.arguments_for(signature))
        return enter(provider, made, self._stack, self._portal)
