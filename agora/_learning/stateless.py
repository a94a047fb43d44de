"""Whether a routine is unable to carry anything from one call to the next.

It is, if nothing that outlives a call can change. In doubt the answer is no, which costs only time.
"""

import ast
import functools
import warnings

#: These have no settings, unlike decimal, random and sys.
_MODULES = frozenset({"datetime", "json", "math", "re"})
#: These run code, or reach names, that the tree does not show.
_HIDING = frozenset(
    {"compile", "delattr", "eval", "exec", "getattr", "globals", "locals", "setattr", "vars"}
)
#: Syntax that makes nothing mutable out of constants, functions, types and those modules.
_INERT = (
    *(ast.Assign, ast.Expr, ast.Import, ast.ImportFrom, ast.alias, ast.arguments, ast.arg),
    *(ast.Constant, ast.Tuple, ast.Name, ast.Attribute, ast.Subscript, ast.UnaryOp, ast.BinOp),
    *(ast.expr_context, ast.operator, ast.unaryop),
)
_FILE = "<agora routine>"


@functools.lru_cache(256)
def is_stateless(code: str) -> bool:
    if "\\" in code:  # Python warns of "\d" in a plain string
        warnings.filterwarnings("ignore", module=_FILE)
    try:
        tree = ast.parse(code, _FILE)
        # Special names lead to the interpreter's own state. The tree has them normalised.
        if "__" in ast.dump(tree):
            return False
    # Python 3.11 can raise SystemError when two threads parse at once.
    except (SyntaxError, ValueError, RecursionError, MemoryError, SystemError):
        return False
    return all(map(_makes_nothing_mutable, tree.body)) and not any(map(_reaches, ast.walk(tree)))


def _makes_nothing_mutable(statement: ast.stmt) -> bool:
    run_once: list[ast.AST] = [statement]
    if isinstance(statement, ast.FunctionDef):
        if statement.decorator_list:
            return False
        run_once = [part for part in ast.iter_child_nodes(statement) if part not in statement.body]
    return all(isinstance(node, _INERT) for part in run_once for node in ast.walk(part))


def _reaches(node: ast.AST) -> bool:
    """Whether it could change something that outlives the call."""
    match node:
        case ast.Import(names=names):
            return any(alias.name not in _MODULES for alias in names)
        case ast.ImportFrom(module=module, level=level):
            return bool(level) or module not in _MODULES
        case ast.Attribute(ctx=use):
            return not isinstance(use, ast.Load)
        case ast.Name(id=name):
            return name in _HIDING
    return isinstance(node, ast.Global)
