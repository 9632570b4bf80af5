"""bd: a git-native issue tracker. `Tracker` does all that the command does."""

__version__ = "0.11.0"


def _modules_by_name() -> dict[str, str]:
    """Read the exports from `__init__.pyi`, where type checkers find them too."""
    with open(f"{__file__}i", encoding="utf-8") as stub:
        imports = [line.split() for line in stub if line.startswith("from ")]
    return {words[-1]: words[1] for words in imports}


_MODULES = _modules_by_name()
__all__ = [*_MODULES, "__version__"]


def __getattr__(name: str) -> object:
    """Load each name on first use, so that a command imports only what it needs."""
    if name not in _MODULES:
        raise AttributeError(f"module 'bd' has no attribute {name!r}")
    return getattr(__import__(_MODULES[name], fromlist=[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
