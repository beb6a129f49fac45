"""Fetch one file into the Hugging Face cache: ``python download.py NAME FILE [REVISION]``.

It is a program of its own, so that it can be ended when nothing arrives. The Hub's client would
retry for minutes, and its settings belong to the whole process.
"""

import faulthandler
import os
import sys
from pathlib import Path
from typing import Any

PATIENCE = 7.0  # the seconds in which the next piece must arrive
_PIECE = 2**16
_REPORTED_BYTES = 50_000_000


def _keep_waiting() -> None:
    faulthandler.dump_traceback_later(PATIENCE, exit=True)


def _fetch_pinned(name: str, file: str, revision: str) -> None:
    """Resume a partial download by an HTTP range request, which the Hub's client does not."""
    from filelock import FileLock
    from huggingface_hub import constants, get_session, hf_hub_url

    repository = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
    target = repository / "snapshots" / revision / file
    target.parent.mkdir(parents=True, exist_ok=True)
    part = repository / f"{revision}-{file}.incomplete"
    faulthandler.cancel_dump_traceback_later()  # another run may be fetching it
    with FileLock(part.with_suffix(".lock")), part.open("ab") as stream:
        _keep_waiting()
        headers = {"Accept-Encoding": "identity"}
        headers |= {"Range": f"bytes={stream.tell()}-"} if stream.tell() else {}
        address = hf_hub_url(name, file, revision=revision)
        with get_session().stream("GET", address, headers=headers, follow_redirects=True) as answer:
            if answer.status_code in (200, 416):  # all of it comes, or the part is of no use
                stream.truncate(stream.seek(0))
            answer.raise_for_status()
            total = stream.tell() + int(answer.headers.get("Content-Length", 0))
            for piece in answer.iter_bytes(_PIECE):
                _keep_waiting()
                stream.write(piece)
                if stream.tell() % _REPORTED_BYTES < len(piece) < stream.tell():
                    print(f"{stream.tell() // 10**6} of {total // 10**6} MB", flush=True)
        stream.close()
        part.replace(target)


def _fetch_latest(name: str, file: str) -> None:
    from huggingface_hub import constants, hf_hub_download
    from tqdm import tqdm

    class Watch(tqdm):  # type: ignore[misc]
        def update(self, *arguments: Any) -> None:
            _keep_waiting()

    constants.DOWNLOAD_CHUNK_SIZE = _PIECE
    hf_hub_download(name, file, force_download=True, tqdm_class=Watch)


def main(name: str, file: str, revision: str | None = None) -> None:
    _keep_waiting()
    # Only the request for the file is sent, with no account of this machine or of the transfer.
    os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_XET": "1"}
    try:
        if revision:
            _fetch_pinned(name, file, revision)
        else:
            _fetch_latest(name, file)
    except Exception as error:  # the client passes on its transport's own errors
        print(type(error.__cause__ or error).__name__)
        sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
