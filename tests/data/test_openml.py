"""`openml:` goes through scikit-learn's real fetcher, with a mock in place of the network."""

import gzip
import hashlib
import io
import json
from email.message import Message
from urllib.error import HTTPError, URLError

import pytest
from sklearn.datasets import _openml

from gpubench.data.loading import load
from gpubench.errors import InputError

ATTRIBUTES = {"risk": "{good,bad}", "class": "{1,2,3}", "age": "numeric"}
ARFF = "".join(
    [
        "@relation loans\n",
        *(f"@attribute {name} {kind}\n" for name, kind in ATTRIBUTES.items()),
        "@data\n",
        *(f"{['good', 'bad'][n % 2]},{n % 3 + 1},{n % 7 or '?'}\n" for n in range(50)),
    ]
).encode()
FEATURES = [
    {
        "index": str(at),
        "name": name,
        "data_type": "numeric" if kind == "numeric" else "nominal",
        "is_target": str(name == "risk").lower(),
        "is_ignore": "false",
        "is_row_identifier": "false",
        "number_of_missing_values": "0",
    }
    for at, (name, kind) in enumerate(ATTRIBUTES.items())
]
DESCRIPTION = {
    **{"id": "7", "name": "loans", "version": "2", "status": "active", "format": "ARFF"},
    **{"file_id": "7", "url": "https://openml.invalid/data/download/7/loans.arff"},
    **{"description": "", "md5_checksum": hashlib.md5(ARFF).hexdigest()},
}
ANSWERS = {
    "data_name/loans/": {"data": {"dataset": [{"did": 7, "version": 2, "name": "loans"}]}},
    "data/features/7": {"data_features": {"feature": FEATURES}},
    "data/qualities/7": {"data_qualities": {"quality": []}},
    "json/data/7": {"data_set_description": DESCRIPTION},
    "download/7": ARFF,
}


class Response(io.BytesIO):
    def info(self):
        return {"Content-Encoding": "gzip"}


def serve(request):
    for part, answer in ANSWERS.items():
        if part in request.full_url:
            content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
            return Response(gzip.compress(content))
    raise HTTPError(request.full_url, 412, "Unknown data set", Message(), io.BytesIO())


def offline(request):
    raise URLError("no network")


@pytest.fixture(autouse=True)
def mocked(monkeypatch, tmp_path):
    monkeypatch.setenv("GPUBENCH_DATA", str(tmp_path))
    monkeypatch.setattr(_openml, "urlopen", serve)
    monkeypatch.setattr(_openml.time, "sleep", lambda seconds: None)


@pytest.mark.parametrize("name", ["openml:loans", "OpenML:7"])
def test_a_data_set_comes_with_its_target_and_types_and_is_cached(monkeypatch, name):
    data = load(name)
    assert set(data.y_train) == {"good", "bad"}
    assert data.feature_names == ("age", "age (missing)", "class=1", "class=2", "class=3")
    assert "OpenML's 'loans', version 2: openml:7." in data.notes
    monkeypatch.setattr(_openml, "urlopen", offline)
    assert set(load(name, label="class").y_train) == {1, 2, 3}


def test_an_unknown_name_and_a_missing_network_are_named(monkeypatch):
    with pytest.raises(InputError, match="Cannot fetch openml:lones"):
        load("openml:lones")
    monkeypatch.setattr(_openml, "urlopen", offline)
    with pytest.raises(InputError, match=r"no network.*ARFF"):
        load("openml:7")
