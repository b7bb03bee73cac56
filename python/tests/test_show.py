"""The server and the widget hand over the app and the record, and nothing else."""

import gzip
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

import normscope
from normscope.installed import web_files
from normscope.recorder import RECORD
from normscope.server import RecordServer
from normscope.widget import RecordWidget
from support import fashion, small_net


@pytest.fixture
def scope(tmp_path, monkeypatch):
    monkeypatch.setattr("webbrowser.open", lambda url: None)
    with normscope.watch(small_net(), fashion("test", 8), tmp_path, every=1) as scope:
        scope.step()
        yield scope


def get(url, name, **headers):
    address = urlsplit(url)
    connection = HTTPConnection(address.netloc)
    connection.request(
        "GET", name if name.startswith("/") else address.path.replace("index.html", name), headers=headers
    )
    response = connection.getresponse()
    return response.status, response.read()


def test_the_record_is_served_as_it_grows(scope):
    url = scope.show()
    assert urlsplit(url).fragment == f"record={RECORD}"
    assert get(url, "core_bg.wasm") == (200, web_files()["core_bg.wasm"].read_bytes())
    _, first = get(url, RECORD)
    assert get(url, RECORD, Range=f"bytes={len(first)}-") == (416, b"")
    scope.step()
    status, rest = get(url, RECORD, Range=f"bytes={len(first)}-")
    assert (status, first + rest) == (206, (scope.out / RECORD).read_bytes())


def test_nothing_else_is_served(scope):
    (scope.out / "checkpoint.pt").write_text("private")
    server = RecordServer(scope.out / RECORD)
    assert server.socket.getsockname()[0] == "127.0.0.1"
    for name in (
        "checkpoint.pt",
        "",
        "../checkpoint.pt",
        "%2e%2e/pyproject.toml",
        f"/{RECORD}",
        str(scope.out / RECORD),
    ):
        assert get(server.url, name)[0] == 404, name
    assert get(server.url, RECORD, Host="elsewhere.invalid")[0] == 403
    assert get(server.url, RECORD, Host="localhost:9000")[0] == 200
    server.shutdown()


def test_in_a_notebook_the_widget_holds_the_app_and_follows_the_record(scope, monkeypatch):
    shown, sent = [], []
    monkeypatch.setattr("normscope.showing._in_notebook", lambda: True)
    monkeypatch.setattr("IPython.display.display", shown.append)
    scope.show()
    [widget] = shown
    assert isinstance(widget, RecordWidget)
    monkeypatch.setattr(widget.comm, "send", lambda data, buffers: sent.append((data, buffers)))
    scope.step()
    state = widget.get_state()
    assert gzip.decompress(state["app"]["core_bg.wasm"]) == web_files()["core_bg.wasm"].read_bytes()
    assert b"".join(state[f"piece{index}"] for index in range(state["pieces"])) == (scope.out / RECORD).read_bytes()
    assert [buffers for _, buffers in sent] == [[state["piece1"]], []]
