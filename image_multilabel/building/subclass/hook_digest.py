"""Describes the code of a subclass's hooks, so that a change to them is noticed."""

import ast
import dis
import functools
import hashlib
import inspect
import io
import linecache
import os
import pickle
import site
import sys
import sysconfig
import types
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import image_multilabel

PACKAGE_FOLDER = os.path.dirname(image_multilabel.__file__) + os.sep
_LIBRARY_FOLDERS = (
    *map(sysconfig.get_path, ("stdlib", "platstdlib", "purelib", "platlib")),
    *site.getsitepackages(),
    site.getusersitepackages(),
    PACKAGE_FOLDER,
)
# What a hook may know of the dataset that is being built, by the attribute that tells it.
_IDENTITY = {"builder_config", "builder_config_name", "name", "version"}


class CodeWalker:
    """Follows hooks into the user's functions, classes and values that they name.

    Args:
        builder: The instance whose attributes the hooks reach through `self`.
        classes: Its classes that the user wrote.
        added: The names of the attributes that those classes and their methods have added.
    """

    def __init__(self, builder: Any, classes: list[type], added: set[str]) -> None:
        self._builder = builder
        self._classes = classes
        self._added = added
        self._seen: dict[int, object] = {}
        self._digest = hashlib.sha256()
        self._with_data = False
        self.modules = {cls.__module__ for cls in classes}
        """The user's modules that were reached."""
        self.attributes: dict[str, Any] = {}
        """The instance's attributes that were reached with data."""
        self.read_from_self: set[str] = set()
        """The attributes that code reached with data reads from `self`, whether set or not."""

    def hexdigest(self) -> str:
        return self._digest.hexdigest()

    def add_hook(self, name: str, *, with_data: bool) -> None:
        """Without data only the code counts: enough for a hook whose results are compared."""
        self._with_data = with_data
        self._note(name)
        self._visit_attribute(name)

    def _note(self, text: object) -> None:
        self._digest.update(f"{text}\n".encode(errors="backslashreplace"))

    def _visit_attribute(self, name: str) -> None:
        for cls in self._classes:
            if name in vars(cls) and name not in _IDENTITY:
                self._visit(vars(cls)[name])
        if not self._with_data or name == "info":
            return
        if name in _IDENTITY:
            value = getattr(self._builder, name)
            self._note(getattr(value, "name", value))
        elif name in vars(self._builder):
            self._visit(self.attributes.setdefault(name, vars(self._builder)[name]))

    def _visit(self, value: Any) -> None:
        if isinstance(value, str | bytes | int | float | complex | None):
            self._note(repr(value) if self._with_data else "")
            return
        if id(value) in self._seen or value is self._builder:
            return
        self._seen[id(value)] = value  # Holding it keeps its id from passing to another object.
        if isinstance(value, types.FunctionType | type) and self._is_users(value.__module__):
            if isinstance(value, type):
                self._visit_class(value)
            else:
                self._visit_function(value)
        elif parts := _wrapped_by(value):
            self._visit(parts)
        elif isinstance(value, list | tuple):
            self._note(len(value) if self._with_data else "")
            for item in value if self._with_data else filter(_holds_code, value):
                self._visit(item)
        elif self._with_data:
            self._visit_data(value)

    def _visit_function(self, function: types.FunctionType) -> None:
        trees = _trees_of(function.__code__)
        self._note("\n".join(map(_spelled, trees)) or _bytecode_of(function.__code__))
        codes = list(_with_nested(function.__code__))
        names = sorted({name for code in codes for name in code.co_names})
        if "getattr" in names:
            names += [text for code in codes for text in code.co_consts if isinstance(text, str)]
        if self._with_data:
            read = {name for tree in trees for name in _names_on_self(tree)}
            computed = sorted(self._added) if None in read else []
            self.read_from_self.update(filter(None, read), computed)
            names += computed
        loads = (step for code in codes for step in dis.get_instructions(code))
        global_names = sorted({step.argval for step in loads if step.opname == "LOAD_GLOBAL"})
        reached = [function.__globals__.get(name) for name in global_names]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The variable has no value yet.
                reached.append(cell.cell_contents)
        for value in (*reached, function.__defaults__, function.__kwdefaults__):
            for member in self._named_in(value, names):
                self._visit(member)
        for name in names:
            self._visit_attribute(name)

    def _named_in(self, value: Any, names: list[str]) -> Iterator[Any]:
        """The value; or, of a user's module and those in it, the members that have these names."""
        if not isinstance(value, types.ModuleType):
            yield value
        elif self._is_users(value.__name__):
            for name in filter(vars(value).__contains__, names):
                yield from self._named_in(vars(value)[name], [n for n in names if n != name])

    def _visit_class(self, cls: type) -> None:
        if cls not in self._classes:  # Of those, only the attributes that a hook names count.
            members = sorted(vars(cls).items())
            self._visit([*cls.__bases__, *(v for k, v in members if callable(v) or k[:2] != "__")])

    def _visit_data(self, value: Any) -> None:
        if isinstance(value, Mapping):
            self._visit(list(value.items()))
        elif isinstance(value, set | frozenset):
            self._visit(sorted(value, key=repr))
        elif isinstance(value, os.PathLike):
            self._note(os.path.basename(value))  # The rest differs between machines.
        elif inspect.isroutine(value) or isinstance(value, type):
            self._note(getattr(value, "__name__", ""))
        elif self._is_users(type(value).__module__):
            self._visit([type(value), value.__getstate__()])
        elif not isinstance(value, types.ModuleType):
            with suppress(pickle.PicklingError, TypeError, AttributeError):
                _StatePickler(state := io.BytesIO(), self._visit).dump(value)
                self._digest.update(state.getvalue())

    def _is_users(self, module_name: str) -> bool:
        """The modules beside a subclass's file are not left in `sys.modules`."""
        module = sys.modules.get(module_name)
        if module is None or module_name == "__main__" or users_paths(module):
            self.modules.add(module_name)
        return module_name in self.modules


class _StatePickler(pickle.Pickler):
    """Pickles a library's object. Parts that a pickle would only name, or give in an order or form
    that differs between processes, go to `visit` instead."""

    def __init__(self, file: io.BytesIO, visit: Callable[[Any], None]) -> None:
        super().__init__(file, protocol=4)
        self._visit = visit

    def persistent_id(self, part: Any) -> str | None:
        if not isinstance(part, types.FunctionType | type | set | frozenset | os.PathLike):
            return None
        self._visit(part)
        return "visited"


def users_paths(module: object) -> list[str]:
    """A module's file, or a package's folders, unless it is an installed library."""
    members = getattr(module, "__dict__", {})
    paths = [members["__file__"]] if members.get("__file__") else members.get("__path__") or ()
    return [path for path in paths if not path.startswith(_LIBRARY_FOLDERS)]


def _holds_code(value: Any) -> bool:
    return callable(value) or isinstance(value, list | tuple) or bool(_wrapped_by(value))


def _wrapped_by(value: Any) -> list[Any]:
    """What a decorator, a property, a bound method or a partial holds."""
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property | functools.cached_property):
        return [value.fget if isinstance(value, property) else value.func]
    is_wrapper = isinstance(value, staticmethod | classmethod) or callable(value)
    return [value.__wrapped__] if is_wrapper and hasattr(value, "__wrapped__") else []


def _with_nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _with_nested(constant)


def _names_on_self(tree: ast.AST) -> Iterator[str | None]:
    """The attributes of `self` that a function uses. None stands for a name that it computes."""
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name("self"), name):
                yield None if name == "__dict__" else name
            case ast.Call(ast.Name("getattr"), [ast.Name("self"), ast.Constant(str(name)), *_]):
                yield name
            case ast.Call(ast.Name("getattr" | "vars"), [ast.Name("self"), *_]):
                yield None


def _trees_of(code: types.CodeType) -> list[ast.AST]:
    """A function's syntax. Empty if its file is gone, or was edited after it was imported."""
    linecache.checkcache(code.co_filename)
    with suppress(SyntaxError):
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
        if code in _with_nested(compile(tree, code.co_filename, "exec", dont_inherit=True)):
            return list(_functions_at(tree, code.co_firstlineno))
    return []


def _bytecode_of(code: types.CodeType) -> str:
    """Stands in for a function whose source cannot be had. It differs between Pythons."""
    return repr(
        [
            (step.opname, sorted(map(repr, value)) if isinstance(value, frozenset) else value)
            for part in _with_nested(code)
            for step in dis.get_instructions(part)
            if not isinstance(value := step.argval, types.CodeType)
        ]
    )


def _functions_at(tree: ast.AST, line: int) -> Iterator[ast.AST]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Lambda) and node.lineno == line:
            yield node
        elif isinstance(node, ast.FunctionDef) and line == _first_line(node):
            node.body = node.body[1:] if ast.get_docstring(node) else node.body
            yield node


def _spelled(node: object) -> str:
    """Like `ast.dump`, whose output, as that of `ast.unparse`, differs between Pythons."""
    if isinstance(node, list):
        return f"[{','.join(map(_spelled, node))}]"
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = {name: part for name, part in ast.iter_fields(node) if part not in (None, [])}
    if isinstance(node, ast.JoinedStr):  # Python 3.12 adds empty parts to some f-strings.
        fields["values"] = [part for part in node.values if getattr(part, "value", None) != ""]
    parts = ",".join(f"{name}={_spelled(part)}" for name, part in sorted(fields.items()))
    return f"{type(node).__name__}({parts})"


def _first_line(function: ast.FunctionDef) -> int:
    return min([function.lineno, *(decorator.lineno for decorator in function.decorator_list)])
