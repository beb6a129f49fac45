"""Fetch one file into the Hugging Face cache: ``python download.py NAME FILE [REVISION]``.

It is a program of its own, so that it can be ended when nothing arrives. The Hub's client would
retry for minutes, and its settings belong to the whole process.
"""

import faulthandler
import os
import sys
from typing import Any

PATIENCE = 7.0  # the seconds in which the next piece must arrive
_PIECE = 2**16


def _keep_waiting() -> None:
    faulthandler.dump_traceback_later(PATIENCE, exit=True)


def main(name: str, file: str, revision: str | None = None) -> None:
    _keep_waiting()
    # Only the request for the file is sent, with no account of this machine or of the transfer.
    os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_XET": "1"}
    from huggingface_hub import constants, hf_hub_download
    from tqdm import tqdm

    class Watch(tqdm):  # type: ignore[misc]
        def update(self, *arguments: Any) -> None:
            _keep_waiting()

    constants.DOWNLOAD_CHUNK_SIZE = _PIECE
    token = False if revision else None  # what we pin is public
    try:
        hf_hub_download(
            name, file, revision=revision, token=token, force_download=True, tqdm_class=Watch
        )
    except Exception as error:  # the client passes on its transport's own errors
        print(type(error.__cause__ or error).__name__)
        sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
