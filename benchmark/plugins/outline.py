"""What a plugin's source says about it. Reading that takes milliseconds, and importing it seconds."""

import ast
from contextlib import suppress

from benchmark.support.source import parsed, source_files

_CONTRACTS = ("Upstream", "Downstream", "Reader")


def summary(reference: str) -> str:
    """The first line of its file's docstring."""
    files = source_files(reference)
    return (ast.get_docstring(parsed(files[0])) or "").partition("\n")[0] if files else ""


def requirements(reference: str) -> tuple[str, ...]:
    """The modules that its class names in `requires`."""
    for node in _lineage(reference)[0]:
        for line in node.body:
            if isinstance(line, ast.Assign) and ast.unparse(line.targets[0]) == "requires":
                with suppress(ValueError):
                    return tuple(ast.literal_eval(line.value))
    return ()


def option_names(reference: str) -> list[str] | None:
    """Every name that may be an option, or None if only importing it can tell."""
    classes, complete = _lineage(reference)
    names = []
    for node in classes:
        complete &= all("dataclass" in ast.unparse(decorator) for decorator in node.decorator_list)
        for line in node.body:
            if isinstance(line, ast.AnnAssign) and node.decorator_list:
                names.append(ast.unparse(line.target))
            elif isinstance(line, ast.FunctionDef) and line.name == "__init__":
                names += [argument.arg for argument in line.args.args[1:] + line.args.kwonlyargs]
    return names if complete else None


def _lineage(reference: str) -> tuple[list[ast.ClassDef], bool]:
    """Its class and that class's bases, and whether all of them were found."""
    defined = [
        n for file in source_files(reference) for n in parsed(file).body if isinstance(n, ast.ClassDef)
    ]
    wanted = [reference.rpartition(":")[2]]
    classes: list[ast.ClassDef] = []
    for name in wanted:
        if not (found := [node for node in defined if node.name == name]):
            return classes, False
        classes += found
        bases = (ast.unparse(base).removeprefix("benchmark.") for node in found for base in node.bases)
        wanted += [base for base in bases if base not in (*_CONTRACTS, *wanted)]
    return classes, True
