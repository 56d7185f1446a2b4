"""A name that means one thing can be searched for, and read without looking at the imports."""

import ast
import re
from collections import defaultdict
from pathlib import Path

import gpubench

PACKAGE = Path(gpubench.__file__).parent


def type_names(source):
    """Of a module's classes, and of its aliases such as `Verdict = Literal[...]`."""
    module = ast.parse(source)
    names = {node.name for node in ast.walk(module) if isinstance(node, ast.ClassDef)}
    for node in module.body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and "TypeVar(" not in ast.unparse(node):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            names.update(re.findall(r"^_?[A-Z][a-z]\w*$", ast.unparse(target)))
    return names


def test_no_two_modules_define_a_type_of_the_same_name():
    modules = defaultdict(list)
    for path in PACKAGE.rglob("*.py"):
        for name in type_names(path.read_text("utf-8")):
            modules[name].append(path.relative_to(PACKAGE).as_posix())
    assert modules["Trial"] == ["results/schema.py"]
    assert {name: paths for name, paths in modules.items() if len(paths) > 1} == {}
