import ctypes
import signal
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from scenesig import Extractor
from scenesig.collection import batch, extractor
from scenesig.collection.workers import Workers, each_within
from scenesig.workflows import extract
from tests.processes import all_gone, started, wait_until


def describe_with_a_faulty_decoder(requests, **options):
    """Runs in a worker, where the decoder crashes on one file and hangs on another."""
    real = batch.decode

    def faulty(stream, *arguments):
        if stream.name.endswith("city-11.jpg"):
            ctypes.string_at(0)
        if stream.name.endswith("open-12.jpg"):
            ctypes.PyDLL(None).pause()  # in C, without letting Python run
        return real(stream, *arguments)

    batch.decode = faulty
    try:
        return batch.describe_files(requests, **options)
    finally:
        batch.decode = real


@pytest.mark.parametrize("indexed", [False, True])
def test_a_crash_or_a_hang_costs_that_file_alone(indexed, photos, monkeypatch, tmp_path):
    expected = {path: row.tolist() for path, row in extract(photos, "colour")}
    monkeypatch.setattr(extractor, "describe_files", describe_with_a_faulty_decoder)
    monkeypatch.setattr(extractor, "BATCH", 2)
    with Extractor(2, time_limit=3, index=tmp_path / "index" if indexed else None) as working:
        rows = [(path, row.tolist()) for path, row in extract(photos, "colour", extractor=working)]
    reasons = {Path(path).name: x.reason for path, x in working.tally.skipped.items()}
    assert reasons == {"city-11.jpg": "decoder crashed", "open-12.jpg": "decoder hung"}
    assert rows == [pair for pair in expected.items() if Path(pair[0]).name not in reasons]


def test_results_keep_their_order_and_work_in_flight_is_bounded():
    workers, taken = Workers(2), []
    batches = ([taken.append(number) or number] for number in range(40))
    workers.share_out(range(40), 40, 1)
    try:
        for number, result in enumerate(workers.map(partial(sorted), batches, None)):
            assert result == [number]
            assert len(taken) <= number + 5
    finally:
        workers.close()
    assert len(taken) == 40


@pytest.mark.parametrize(
    ("count", "total", "sizes"),
    [
        (2, 0, []),
        (2, 1, [1]),
        (2, 6, [3, 3]),
        (2, 128, [32, 32, 32, 16, 8, 4, 4]),
        (1, 70, [32, 32, 6]),
        (16, 3, [1, 1, 1]),
    ],
)
def test_every_worker_gets_a_share_and_the_last_batches_shrink(count, total, sizes):
    batches = list(Workers(count).share_out(range(total), total, 32))
    assert list(map(len, batches)) == sizes
    assert [item for batch in batches for item in batch] == list(range(total))


def test_each_item_has_the_whole_time_limit_from_few_timers(monkeypatch):
    clock, ends = SimpleNamespace(now=0.0), []
    timer = SimpleNamespace(
        dump_traceback_later=lambda seconds, **options: ends.append(clock.now + seconds),
        cancel_dump_traceback_later=ends.clear,
    )
    monkeypatch.setattr("scenesig.collection.workers.faulthandler", timer)
    monkeypatch.setattr(
        "scenesig.collection.workers.time", SimpleNamespace(monotonic=lambda: clock.now)
    )
    for seconds in each_within(100, [0.125] * 40 + [99, 99, 0.5, 0.5, 99]):
        assert 100 <= ends[-1] - clock.now <= 101
        clock.now += seconds
        settings = len(ends)
    assert (settings, ends) == (9, [])

    with suppress(KeyError):
        for item in each_within(100, "abc"):
            raise KeyError(item)
    assert not ends


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_a_run_leaves_no_worker_and_no_partial_output(how, many_photos, tmp_path):
    arguments = (
        "extract",
        many_photos,
        "--out",
        tmp_path / "out.npz",
        "--descriptor",
        "gist:size=256",
    )
    with started(*arguments, "--no-index", "--jobs", "2") as process:
        parent = psutil.Process(process.pid)
        wait_until(lambda: sum("Loky" in " ".join(x.cmdline()) for x in parent.children()) == 2)
        children = parent.children()
        for target in [*children, parent] if how == signal.SIGINT else [parent]:  # as Ctrl-C does
            target.send_signal(how)
        _, errors = process.communicate(timeout=60)
        wait_until(lambda: all_gone(children), 20)
    assert not (tmp_path / "out.npz").exists()
    if how != signal.SIGKILL:
        assert (process.returncode, errors.strip(), list(tmp_path.iterdir())) == (130, "", [])
