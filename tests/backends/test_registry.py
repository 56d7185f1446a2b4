from importlib.metadata import EntryPoint

import pytest

from gpubench import plugins
from gpubench.backends import registry
from gpubench.errors import InputError


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    targets = {
        "gated": "tests.toys:Gated",
        "native": "tests.toys:Gated",
        "broken": "no_such_module:Backend",
        "odd": "builtins:dict",
    }
    found = [EntryPoint(name, value, "gpubench.backends") for name, value in targets.items()]
    monkeypatch.setattr(
        plugins, "entry_points", lambda group: [e for e in found if e.group == group]
    )
    registry._targets.cache_clear()
    yield
    registry._targets.cache_clear()
    registry.get.cache_clear()


def test_a_plug_in_joins_under_its_own_name_and_cannot_take_one_of_ours():
    assert registry.names()[-3:] == ["broken", "gated", "odd"]
    assert registry.get("gated").name == "gated"
    assert type(registry.get("native")).__name__ == "NativeBackend"


@pytest.mark.parametrize(
    ("name", "message"), [("broken", "No module named 'no_such_module'"), ("odd", "subclass")]
)
def test_a_faulty_plug_in_is_named(name, message):
    with pytest.raises(InputError, match=f"'{name}'.*{message}"):
        registry.get(name)
