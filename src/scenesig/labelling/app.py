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
from scenesig.labelling.cards import Json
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
    _protect(app, token, ticket)
    actions = list[Action]()
    registering = threading.Lock()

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

    def ids(name: str) -> list[int]:
        return list(map(image_id, field(name, list)))

    def fields(**kinds: type) -> Json:
        return {name: field(name, kind) for name, kind in kinds.items()}

    def chosen() -> Json:
        return fields(tag=str, period=str, folder=int, words=str)

    def undo() -> tuple[str, Action]:
        if not 0 <= field("action", int) < len(actions):
            abort(404, "there is no such action")
        return "", session.store.undo(actions[field("action", int)])

    changes: dict[str, Callable[[], tuple[str, Action]]] = {
        "answer": lambda: session.answer(
            field("kind", str), field("name", str), ids("yes"), ids("no"), ids("skipped")
        ),
        "answer-all": lambda: session.answer_all(
            chosen(), field("name", str), field("isYes", bool)
        ),
        "rename": lambda: session.rename(field("name", str), field("to", str)),
        "delete": lambda: session.rename(field("name", str), None),
        "undo": undo,
    }
    questions: dict[str, Callable[[], Json]] = {
        "state": session.state,
        "question": lambda: session.question(field("kind", str), field("subject", str)),
        "browse": lambda: session.browse(chosen(), max(0, field("start", int))),
        "photo": lambda: session.photo(image_id(field("id", int))),
        "write": lambda: session.write(
            fields(output=str, folder=str, group=str, plan=str, force=bool)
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
        if name not in changes:
            abort(404)
        tag, action = changes[name]()
        with registering:
            actions.append(action)
            number = len(actions) - 1
        return {"action": number if action else None, "tag": tag}

    return app


def _protect(app: Flask, token: str, ticket: str) -> None:
    """Refuse any request but the page's own, and give each response its security headers."""
    tickets = [ticket]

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
