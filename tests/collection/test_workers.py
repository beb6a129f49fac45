import ctypes
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from PIL import Image
from threadpoolctl import threadpool_info, threadpool_limits

from scenesig import Extractor, SceneClassifier, ScenesigError
from scenesig.collection import cluster
from scenesig.collection.executors import Executor, Job
from scenesig.collection.processes import ProcessExecutor
from scenesig.descriptors import Colour
from scenesig.images.sources import Source
from scenesig.images.time_limit import each_within
from scenesig.learning import head
from scenesig.learning.ridge import fit_ridge
from scenesig.runtime.interrupts import interrupts_deferred
from scenesig.workflows import classify, extract, train
from tests.processes import all_gone, started, wait_until
from tests.tables import assert_same_rows


@dataclass(eq=False)
class Faulty(Colour):
    """Crashes its worker on pictures 20 rows high, and hangs it on those of 30."""

    name = "faulty"

    def prepare(self, picture):
        if picture.size[0] == 20:
            ctypes.string_at(0)
        if picture.size[0] == 30:
            ctypes.PyDLL(None).pause()  # in C, without letting Python run
        return super().prepare(picture)


@contextmanager
def local_cluster(**settings):
    from distributed import LocalCluster

    with LocalCluster(host="127.0.0.1", dashboard_address=None, silence_logs=50, **settings) as x:
        yield x


@pytest.mark.slow
@pytest.mark.parametrize("place", ["processes", "processes with an index", "cluster"])
def test_a_crash_or_a_hang_costs_that_file_alone(place, examples, photos, monkeypatch, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "photos")
    with Extractor(0) as inline:
        model = train(examples, Faulty(), extractor=inline).classifier
        expected = list(classify(folder, model, exhaustive=True, extractor=inline))
    Image.new("L", (50, 20)).save(folder / "city-11-crash.png")
    Image.new("L", (50, 30)).save(folder / "open-12-hang.png")
    monkeypatch.setattr(Source, "batch_size", 2)
    with ExitStack() as stack:
        options = {"jobs": 2, "index": tmp_path / "index" if "index" in place else None}
        if place == "cluster":
            local = stack.enter_context(local_cluster(n_workers=1, threads_per_worker=2))
            workers = set(local.scheduler.workers)
            options = {"scheduler": local.scheduler_address}
        working = stack.enter_context(Extractor(time_limit=3, **options))
        rows = list(classify(folder, model, exhaustive=True, extractor=working))
        if place == "cluster":
            assert set(local.scheduler.workers) == workers
    assert_same_rows([row for row in rows if row.status != "skipped"], expected)
    reasons = [problem.reason for problem in working.statistics.skipped.values()]
    assert reasons == ["decoder crashed", "decoder hung"]


def test_without_an_index_workers_send_back_only_verdicts(photos, model_file, monkeypatch):
    outcomes = []
    wait_for = ProcessExecutor.wait_for

    def watched(self, future):
        outcomes.append(future.result())
        return wait_for(self, future)

    monkeypatch.setattr(ProcessExecutor, "wait_for", watched)
    rows = list(classify(photos, SceneClassifier.load(model_file), exhaustive=True))
    assert [x.label for outcome in outcomes for x in outcome.verdicts] == [x.label for x in rows]
    assert not any(outcome.packed or outcome.features.size for outcome in outcomes)


def test_results_stream_in_order_from_a_bounded_queue():
    taken = []
    jobs = (Job(sorted, [taken.append(number) or number], None) for number in range(40))
    with closing(ProcessExecutor(2)) as executor:
        executor.expect(40, None)
        for number, (job, results) in enumerate(executor.map(jobs)):
            assert results == [job.items] == [[number]]
            assert len(taken) <= number + 5
    assert len(taken) == 40


def test_the_callers_blas_threads_are_left_alone(photos, model_file):
    def threads():
        return {x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas"}

    model = SceneClassifier.load(model_file)
    with threadpool_limits(2, "blas"):
        streams = extract(photos, "colour"), extract(photos, "colour"), classify(photos, model)
        assert [threads() for _ in zip(*streams, strict=True)] == [{2}] * 20
        assert threads() == {2}


def test_learning_keeps_blas_to_one_thread(monkeypatch):
    threads = set()

    def watched(*arguments):
        threads.update(x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas")
        return fit_ridge(*arguments)

    monkeypatch.setitem(head.LEARNERS, "default", watched)
    with threadpool_limits(2, "blas"):
        SceneClassifier("precomputed").fit(np.eye(4), ["a", "a", "b", "b"])
    assert threads == {1}


@pytest.mark.slow
def test_a_worker_that_loky_replaces_causes_no_warning():
    program = """
import os, time
from scenesig.collection.processes import ProcessExecutor

def grow(sizes):
    time.sleep(1.1)  # loky looks once a second
    os.ballast = b"x" * sizes[0]
    return os.getpid()

executor = ProcessExecutor(1)
futures = [executor.submit(grow, [size]) for size in (0, 4 * 10**8, 0)]
print(len({future.result() for future in futures}))
executor.close()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr) == ("2", "")


@pytest.mark.slow
@pytest.mark.parametrize("first", ["joblib", "scenesig.collection.processes"])
def test_joblibs_own_workers_run_beside_ours(first, photos):
    program = f"""
import {first}, joblib, numpy
from scenesig.workflows import extract
for _ in range(2):
    print(len(list(extract({str(photos)!r}, "colour"))))
    print(sum(joblib.Parallel(2)(joblib.delayed(numpy.sum)(x) for x in [numpy.ones(10**6)] * 2)))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["20", "2000000.0"] * 2, "")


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
def test_batches_are_sized_to_keep_every_worker_busy(count, total, sizes):
    batches = list(Executor(count).share_out(range(total), total, 32))
    assert list(map(len, batches)) == sizes
    assert [item for batch in batches for item in batch] == list(range(total))


def test_each_item_has_the_whole_time_limit_from_few_timers(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    ends = []
    timer = SimpleNamespace(
        dump_traceback_later=lambda seconds, **options: ends.append(clock.now + seconds),
        cancel_dump_traceback_later=ends.clear,
    )
    monkeypatch.setattr("scenesig.images.time_limit.faulthandler", timer)
    monkeypatch.setattr(
        "scenesig.images.time_limit.time", SimpleNamespace(monotonic=lambda: clock.now)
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


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_stopping_a_run_leaves_nothing_behind(how, gate, many_photos, tmp_path):
    arguments = "extract", many_photos, "--out", tmp_path / "out.npz", "--descriptor", gate.spec
    # A fork would skip the interpreter's shutdown, which must be quiet too.
    with started(*arguments, "--no-index", "--jobs", "2", fresh=True) as process:
        parent = psutil.Process(process.pid)
        wait_until(lambda: len(gate.waiting()) == 2)
        children = parent.children()
        for target in [*children, process] if how == signal.SIGINT else [process]:  # as Ctrl-C does
            target.send_signal(how)
        done = process.wait(60)
        wait_until(lambda: all_gone(children), 20)
    assert not (tmp_path / "out.npz").exists()
    if how != signal.SIGKILL:
        assert (done.returncode, done.stderr.strip(), list(tmp_path.iterdir())) == (130, "", [])


def test_a_step_that_must_not_be_cut_short_finishes_before_ctrl_c_acts():
    receiver = threading.Thread(target=time.sleep, args=[0.3])  # as BLAS's threads, not blocked
    receiver.start()
    steps = []

    def start_a_process():
        with interrupts_deferred():
            signal.pthread_kill(receiver.ident, signal.SIGINT)
            receiver.join()
            steps.append("finished")

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            start_a_process()
    finally:
        signal.signal(signal.SIGINT, before)
    assert steps == ["finished"]


@pytest.mark.parametrize(
    "reaction", ["raise ImportError('a C extension could not start')", "pass  # as in a finaliser"]
)
def test_an_interrupt_that_a_library_garbles_or_drops_still_ends_the_run_quietly(reaction):
    program = f"""
import signal, time
from scenesig.runtime.interrupts import quiet_on_interrupt
with quiet_on_interrupt():
    try:
        signal.raise_signal(signal.SIGTERM)
    except KeyboardInterrupt:
        {reaction}
    for _ in range(3000):
        time.sleep(0.01)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")


@pytest.mark.parametrize("delay", [0, 0.003, 0.01, 0.05])
def test_ctrl_c_as_the_workers_start_prints_nothing(delay, gate, many_photos, tmp_path):
    arguments = "extract", many_photos, "--out", tmp_path / "out", "--descriptor", gate.spec
    # A fork would find the resource tracker running, whose start is one of the moments to hit.
    with started(*arguments, "--no-index", fresh=True) as process:
        parent = psutil.Process(process.pid)
        while not parent.children():
            pass
        time.sleep(delay)
        os.killpg(process.pid, signal.SIGINT)
        done = process.wait(60)
    assert done.returncode in (130, -signal.SIGINT)  # a shell shows both as 130
    assert (done.stderr.strip(), list(tmp_path.iterdir())) == ("", [])


@pytest.mark.slow
def test_a_cluster_without_workers_is_waited_for_but_not_for_ever(monkeypatch, caplog):
    monkeypatch.setattr(cluster, "_POLL_SECONDS", 0.05)
    with local_cluster(n_workers=0, processes=False, protocol="tcp") as local:

        def start_a_worker():
            wait_until(lambda: "has no workers; waiting" in caplog.text)
            local.scale(1)

        threading.Thread(target=start_a_worker).start()
        with closing(cluster.DaskExecutor(local.scheduler_address)) as workers:
            assert [x for _, x in workers.map([Job(sorted, [2, 1], None)])] == [[[1, 2]]]
            monkeypatch.setattr(cluster, "_LONGEST_WITHOUT_WORKERS", 0.2)
            local.scale(0)
            wait_until(lambda: not local.scheduler.workers)
            with pytest.raises(ScenesigError, match="has no workers; start some"):
                list(workers.map([Job(sorted, [1], None)]))
    assert caplog.text.count("has no workers; waiting") == 2


@dataclass(eq=False)
class Greedy(Colour):
    name = "greedy"

    def prepare(self, picture):
        if picture.size == (20, 900):
            raise MemoryError
        return super().prepare(picture)


def test_a_picture_that_exhausts_memory_costs_that_file_alone(tmp_path):
    for name, size in [("a.png", (30, 30)), ("b.png", (900, 20)), ("c.png", (30, 30))]:
        Image.new("L", size).save(tmp_path / name)
    with Extractor(1) as working:
        assert len(list(extract(tmp_path, Greedy(), extractor=working))) == 2
    assert working.statistics.skipped[str(tmp_path / "b.png")].reason == "too large"
