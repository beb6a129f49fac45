"""The page's HTTP interface, and the guards in front of it."""

import secrets
import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from flask import Flask, Response, abort, redirect, request, send_from_directory
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from scenesig.collection.pictures import thumbnail
from scenesig.errors import ScenesigError
from scenesig.images.decoded import Scale
from scenesig.images.reader import read_picture
from scenesig.labelling.finishing import OUTPUTS, Json
from scenesig.labelling.session import LabellingSession
from scenesig.labelling.store import Action

_SIDES = {"thumbnail": 512, "large": 1400}
# Flask would ask the system, and Windows' registry may call a script plain text.
_MEDIA_TYPES = {
    "css": "text/css",
    "html": "text/html",
    "js": "text/javascript",
    "svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create_app(session: LabellingSession, token: str, ticket: str) -> Flask:
    """Return the application, with every address under ``/token/``.

    ``/ticket`` leads there once. A browser is started with that address, because other users of
    a machine can read its command line.
    """
    app = Flask(__name__, static_url_path=f"/{token}/static")
    app.config["MAX_CONTENT_LENGTH"] = 4 * 2**20
    tickets = [ticket]
    actions = list[Action]()
    registering = threading.Lock()

    @app.before_request
    def guard() -> ResponseReturnValue | None:
        port = request.environ["SERVER_PORT"]
        # Against cross-site request forgery and DNS rebinding.
        host = request.headers.get("Host")
        if host not in (f"127.0.0.1:{port}", f"localhost:{port}"):
            abort(403, "this server answers only to its own address")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            abort(403, "requests from other sites are refused")
        given = request.path[1:].partition("/")[0].encode(errors="replace")
        if any(secrets.compare_digest(given, unused.encode()) for unused in tickets):
            tickets.clear()
            return redirect(f"/{token}/")
        if not secrets.compare_digest(given, token.encode()):
            abort(403, "use the address that scenesig label printed when it last started")
        return None

    @app.after_request
    def add_headers(response: Response) -> Response:
        if request.endpoint == "static" and response.status_code < 400:
            response.mimetype = _MEDIA_TYPES[request.path.rpartition(".")[2]]
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> ResponseReturnValue:
        return {"error": error.description}, error.code or 500

    @app.errorhandler(ScenesigError)
    def failed(error: ScenesigError) -> ResponseReturnValue:
        return {"error": str(error)}, 409

    def field(name: str, kind: type) -> Any:
        body = request.get_json()
        if not isinstance(body, dict) or type(body.get(name)) is not kind:
            abort(400, f"expected {name} as {kind.__name__}")
        return body[name]

    def image_id(value: Any) -> int:
        if type(value) is not int or not 0 <= value < len(session.indexer.paths):
            abort(404, "there is no such image")
        return value

    @lru_cache(maxsize=1000)
    def jpeg(number: int, side: int) -> bytes:
        scale = Scale(side // 2, least_preview=side // 3)
        indexer = session.indexer
        return thumbnail(read_picture(indexer.paths[number], indexer.reading(), scale), side)

    def by_path(name: str) -> dict[str, str]:
        pairs = field(name, list)
        if not all(
            type(pair) is list and len(pair) == 2 and type(pair[1]) is str for pair in pairs
        ):
            abort(400, "expected pairs of an image and a label")
        return {session.indexer.paths[image_id(number)]: label for number, label in pairs}

    def ids(name: str) -> list[int]:
        return list(map(image_id, field(name, list)))

    def accept() -> Action:
        labels, seen = by_path("labels"), by_path("seen")
        if labels.keys() != seen.keys():
            abort(400, "expected the label that was seen for each image")
        return confirm(seen)

    def confirm(seen: dict[str, str] | None = None) -> Action:
        sure = {session.indexer.paths[number] for number in ids("sure")}
        return session.store.confirm(by_path("labels"), seen, sure=sure)

    def undo() -> Action:
        if not 0 <= field("action", int) < len(actions):
            abort(404, "there is no such action")
        return session.store.undo(actions[field("action", int)])

    def preview() -> Json:
        if (output := field("output", str)) not in OUTPUTS:
            abort(400, f"expected one of {', '.join(OUTPUTS)}")
        return session.finisher.preview(output, field("folder", str), field("group", str))

    changes: dict[str, Callable[[], Action]] = {
        "assign": lambda: session.store.assign(by_path("labels")),
        "confirm": confirm,
        "accept": accept,
        "undo": undo,
        "create": lambda: session.store.create(field("name", str)),
        "rename": lambda: session.store.rename(field("name", str), field("to", str)),
        "delete": lambda: session.store.delete(field("name", str)),
    }
    notes: dict[str, Callable[[], None]] = {
        "skip": lambda: session.store.pass_over(session.indexer.paths[x] for x in ids("ids")),
        "unskip": lambda: session.store.pass_over(None),
        "vouch": lambda: session.store.vouch(by_path("seen")),
        "measure-more": lambda: session.measure_more(field("page", int)),
        "answered": lambda: session.note_answers([session.indexer.paths[x] for x in ids("ids")]),
    }
    questions: dict[str, Callable[[], Json]] = {
        "state": session.state,
        "labels": lambda: {"labels": session.labels_of(ids("ids"))},
        "suspect-count": lambda: {"count": session.suspect_count()},
        "measure": session.measure,
        "words": lambda: session.matching(field("text", str)),
        "suspects": session.suspects,
        "preview": preview,
        "finish": lambda: session.finisher.write(field("plan", str)),
        "finish-by-force": lambda: session.finisher.write(field("plan", str), force=True),
        "suggestions": session.suggestions,
        "similar": lambda: session.similar(image_id(field("id", int))),
        "labelled": lambda: session.labelled(field("name", str), ids("passed")),
        "predicted": lambda: session.predicted(
            field("name", str), ids("passed"), field("doubtfulFirst", bool), field("isFresh", bool)
        ),
    }

    @app.get(f"/{token}/")
    def page() -> Response:
        return send_from_directory(str(app.static_folder), "index.html", mimetype="text/html")

    @app.get(f"/{token}/<any(thumbnail, large):size>/<int:number>")
    def image(size: str, number: int) -> Response:
        make = jpeg if size == "thumbnail" else jpeg.__wrapped__
        return Response(make(image_id(number), _SIDES[size]), mimetype="image/jpeg")

    @app.post(f"/{token}/api/<name>")
    def api(name: str) -> Json:
        if name in questions:
            return questions[name]()
        if name in notes:
            notes[name]()
            return {}
        if name not in changes:
            abort(404)
        action = changes[name]()
        with registering:
            actions.append(action)
            number = len(actions) - 1
        return {"action": number if action else None, "changed": len(action.changes)}

    return app
