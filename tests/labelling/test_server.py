"""The real command: who can reach it, and what outlasts it."""

import http.client
import json
from contextlib import closing
from urllib.parse import urlsplit

import psutil
import pytest

from scenesig.labels.examples import read_examples
from tests.labelling.server import serving

pytestmark = pytest.mark.slow


def test_guards_refuse_all_but_the_page_itself(photos, tmp_path):
    with serving(photos, tmp_path / "labels.csv") as (address, process):
        _, host, base, *_ = urlsplit(address)

        def status(path, body=None, **headers):
            with closing(http.client.HTTPConnection(host)) as connection:
                headers = {"Content-Type": "application/json"} | headers
                connection.request(
                    "POST" if body else "GET", path, body and json.dumps(body), headers
                )
                return connection.getresponse().status

        sockets = [x for x in psutil.net_connections() if x.pid == process.pid]
        assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
        assert (
            status(base) == status(f"{base}thumbnail/0") == status(f"{base}static/main.js") == 200
        )
        for path in ["/", "/static/main.js", "/thumbnail/0", "/wrong/", f"{base[:-2]}/"]:
            assert status(path) == 403
        for path in [
            "thumbnail/20",
            "thumbnail/-1",
            f"thumbnail/{photos}/city-10.jpg",
            "static/../app.py",
        ]:
            assert status(base + path) == 404
        answer = f"{base}api/answer"
        body = {"kind": "start", "name": "sea", "yes": [0], "no": [], "skipped": []}
        assert status("/api/answer", body) == 403
        assert status(answer, body, Host=f"elsewhere.example:{host.split(':')[1]}") == 403
        assert status(answer, body, Origin="http://elsewhere.example") == 403
        assert status(answer, body, Origin="null") == 403
        assert status(answer, body, **{"Content-Type": "text/plain"}) == 415
        assert status(answer, body | {"yes": [str(photos / "city-10.jpg")]}) == 404
        assert status(answer, body | {"name": "x" * 101}) == 409
        assert not (tmp_path / "labels.csv").exists()
        assert status(answer, body, Origin=f"http://{host}") == 200
        assert list(read_examples(tmp_path / "labels.csv").labels.values()) == ["sea"]
