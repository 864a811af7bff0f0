"""The Python package's public names and their parameters, as facts."""

import dataclasses
import enum
import importlib
import inspect
import pkgutil
from pathlib import Path

# Special methods that are no promise of their own.
PLUMBING = {"__new__", "__repr__", "__getnewargs__", "__reduce__", "__setattr__", "__delattr__"}


def parameter_facts(path, function):
    parameters = inspect.signature(function).parameters.values()
    required = 0
    for position, parameter in enumerate(p for p in parameters if p.name not in ("self", "cls")):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{path}({'*' if parameter.kind is parameter.VAR_POSITIONAL else '**'})"
            continue
        name = position if parameter.kind is parameter.POSITIONAL_ONLY else parameter.name
        yield f"{path}({name})"
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"{path}({name}): position {position}"
        if parameter.default is parameter.empty:
            required += 1
        else:
            yield f"{path}({name}): default {parameter.default!r}"
    yield f"{path}: requires {required}"


def members_of(cls):
    """What the package defines, and not what comes from Python's own base classes."""
    members = {}
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("libruntime"):
            members |= dict.fromkeys(getattr(base, "__annotations__", {})) | dict(vars(base))
    return members


def has_public_parameters(cls, name, method):
    if name == "__init__":  # Users do not make results, nor what wraps a handle of the extension's.
        return not dataclasses.is_dataclass(cls) and "_core." not in str(inspect.signature(method))
    return name in ("__call__", "__dlpack__") or not name.startswith("_")


def class_facts(path, cls):
    for base in cls.__bases__:
        if base is not object:
            yield f"{path}: derives from {base.__name__}"
    if issubclass(cls, enum.Enum):
        yield from (f"{path}.{name}: {member.value}" for name, member in cls.__members__.items())
        return
    for position, name in enumerate(getattr(cls, "_fields", ())):
        yield f"{path}.{name}: position {position}"
    for name, member in members_of(cls).items():
        member = member.__func__ if isinstance(member, classmethod | staticmethod) else member
        is_special = name.startswith("__") and inspect.isfunction(member) and name not in PLUMBING
        if is_special or not name.startswith("_"):
            yield f"{path}.{name}"
            if inspect.isfunction(member) and has_public_parameters(cls, name, member):
                yield from parameter_facts(f"{path}.{name}", member)


def stubs_of(package):
    """The extension's classes have no signatures but those in its stub file."""
    scope = {"__name__": f"{package.__name__}._core", "__package__": package.__name__}
    stub = Path(package.__file__).with_name("_core.pyi").read_text()
    exec("from __future__ import annotations\n" + stub, scope)
    return scope


def module_facts(module, stubs):
    for name in module.__all__:
        path, value = f"{module.__name__}.{name}", getattr(module, name)
        yield path
        if inspect.isclass(value) and name in stubs and value is getattr(module._core, name, None):
            absent = [n for n in vars(stubs[name]) if n[0] != "_" and not hasattr(value, n)]
            assert not absent, f"the stub of {path} has {absent}, which the extension lacks"
            yield from class_facts(path, stubs[name])
        elif inspect.isclass(value):
            yield from class_facts(path, value)
        elif inspect.isfunction(value):
            yield from parameter_facts(path, value)


def python_facts(package):
    public = [m.name for m in pkgutil.iter_modules(package.__path__) if m.name[0] != "_"]
    modules = [package, *(importlib.import_module(f".{n}", package.__name__) for n in public)]
    stubs = stubs_of(package)
    return {fact for module in modules for fact in module_facts(module, stubs)}
