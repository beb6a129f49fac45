"""The signature's machine code, and the portable route that serves where there can be none."""

import gc
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from scenesig.transforms import ridgelet, ridgelet_signature, ridgelets
from tests.transforms import oracles
from tests.transforms.test_ridgelets import assert_close, each_precision, noise

llvm = pytest.importorskip("llvmlite.binding", reason="llvmlite has no wheel for this platform")

from scenesig.transforms.compiled import fft, signature  # noqa: E402
from scenesig.transforms.compiled.code import Code  # noqa: E402


@pytest.fixture
def uncompiled():
    signature._kernel.cache_clear()
    yield
    signature._kernel.cache_clear()


@each_precision
@pytest.mark.parametrize("size", [4, 8, 16, 32, 512])
def test_fft_is_the_literal_dft_of_each_lane(size, dtype, tolerance):
    code = Code(np.dtype(dtype), [size, size])
    source, target = code.arguments
    fft.fft(code, size, source.__getitem__, target)
    run, (signals, spectra) = code.compile().bind()
    del code, source, target
    gc.collect()  # the call alone must keep its code and its tables
    signals[...] = noise(*signals.shape)
    run()
    waves = np.exp(-2j * np.pi * np.outer(range(size), range(size)) / size)
    assert_close([1, 1j] @ spectra[fft.places(size)], waves @ ([1, 1j] @ signals), tolerance)


@pytest.mark.parametrize(
    "access",
    [
        lambda code, memory, i: memory[i + 1],
        lambda code, memory, i: memory[i * -1],
        lambda code, memory, i: memory.__setitem__(i + i, code.zero),
        lambda code, memory, i: memory[code.indices(np.array([0, 4, 0, 0]))(i)],
        lambda code, memory, i: memory.gather([i] * 4, [i + 29] * 4),
        lambda code, memory, i: code.indices(np.arange(3))(i),
        lambda code, memory, i: code.factors(np.ones(3))(i),
    ],
)
def test_code_that_could_leave_an_array_is_never_written(access):
    code = Code(np.dtype("f8"), [4])
    index = next(code.range(4))
    with pytest.raises(IndexError, match="leave an array"):
        access(code, code.arguments[0], index)


@each_precision
@pytest.mark.parametrize(("n", "angles"), [(8, 4), (16, 32), (64, 16), (128, 256), (256, 128)])
@pytest.mark.parametrize("compiled", [True, False])
def test_each_route_gives_the_block_means(compiled, n, angles, dtype, tolerance, monkeypatch):
    monkeypatch.setattr(ridgelets, "can_compile", lambda: compiled)
    images = noise(5, n, n)
    transform = oracles.ridgelet if n <= 16 else ridgelet
    expected = np.array([oracles.block_means(transform(image)) for image in images])
    result = ridgelet_signature(images.astype(dtype), angles=angles)
    assert result.dtype == dtype
    assert_close(result, expected[..., :: 2 * n // angles], tolerance)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_an_image_gets_the_same_bits_whatever_shares_its_lanes(dtype):
    images = noise(71, 16, 16).astype(dtype)
    images[1, 3, 3] = np.nan
    images[6, 0, 0] = np.inf
    images[9] = 1e30
    together = ridgelet_signature(images)
    np.testing.assert_array_equal(together, [ridgelet_signature(image) for image in images])
    assert np.flatnonzero(~np.isfinite(together).all(axis=(1, 2))).tolist() == [1, 6]


@pytest.mark.parametrize(
    "stored",
    [
        np.asfortranarray,
        lambda x: x.astype(">f4"),
        lambda x: x[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
        lambda x: np.stack([x, -x], axis=-1)[..., 0],
        lambda x: np.frombuffer(b"." + x.tobytes(), "f4", offset=1).reshape(x.shape),
    ],
    ids=["fortran", "big-endian", "reversed", "strided", "unaligned and read-only"],
)
def test_memory_layout_changes_nothing(stored):
    images = noise(5, 16, 16).astype("f4")
    np.testing.assert_array_equal(ridgelet_signature(stored(images)), ridgelet_signature(images))


@pytest.mark.parametrize("integer", [np.uint8, np.int64, np.uint64])
def test_angles_can_be_any_kind_of_integer(integer, uncompiled):
    image = noise(128, 128)
    result = ridgelet_signature(image, angles=integer(4))
    np.testing.assert_array_equal(result, ridgelet_signature(image, angles=4))


def test_threads_share_one_compilation_and_no_working_memory(uncompiled):
    batches = noise(16, 40, 32, 32)
    with ThreadPoolExecutor(4) as pool:
        cold, warm = (list(pool.map(ridgelet_signature, batches)) for _ in range(2))
    assert signature._kernel.cache_info().misses == 1
    np.testing.assert_array_equal([cold, warm], [ridgelet_signature(batches)] * 2)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_child_forked_during_a_compilation_can_compile():
    program = """import multiprocessing, sys, threading
import numpy as np
from scenesig.transforms import ridgelet_signature
from scenesig.transforms.compiled.signature import _COMPILING
thread = threading.Thread(target=ridgelet_signature, args=[np.tri(128)])
thread.start()
while thread.is_alive() and not _COMPILING.locked():
    pass
child = multiprocessing.get_context("fork").Process(target=ridgelet_signature, args=[np.tri(8)])
child.start()
child.join(60)
child.kill()
sys.exit(child.exitcode != 0)"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@each_precision
@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 processor")
def test_needs_neither_avx_nor_fma(dtype, tolerance, uncompiled, monkeypatch):
    assembly = []
    create = llvm.create_mcjit_compiler

    def record(module, machine):
        assembly.append(machine.emit_assembly(module.clone()))
        return create(module, machine)

    monkeypatch.setattr(llvm, "create_mcjit_compiler", record)
    monkeypatch.setattr(llvm, "get_host_cpu_name", lambda: "x86-64")
    monkeypatch.setattr(llvm, "get_host_cpu_features", llvm.FeatureMap)
    image = noise(16, 16)
    result = ridgelet_signature(image.astype(dtype))
    assert_close(result, oracles.ridgelet_signature(image), tolerance)
    assert [name in assembly[0] for name in ("xmm", "ymm", "fmadd")] == [True, False, False]


# Linux's PR_SET_MDWE is what systemd's MemoryDenyWriteExecute asks for.
HARDEN = "import ctypes; ctypes.CDLL(None).prctl(65, 1, 0, 0, 0) == 0 or sys.exit(77)"


@pytest.mark.parametrize(
    ("set_up", "compiled"),
    [
        ("pass", True),
        ("sys.modules['llvmlite'] = None", False),
        ("import llvmlite.binding as x; x.llvm_version_info = 15, 0, 7", False),
        pytest.param(
            HARDEN, False, marks=pytest.mark.skipif(sys.platform != "linux", reason="Linux only")
        ),
    ],
    ids=["as installed", "without llvmlite", "with an old one", "hardened"],
)
def test_compiles_where_it_can_and_still_answers_elsewhere(set_up, compiled, tmp_path):
    program = f"""import sys; {set_up}
import numpy as np
from scenesig.transforms import ridgelet_signature
np.save("signature", ridgelet_signature(np.tri(8)))
print({signature.__name__!r} in sys.modules)"""
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    if done.returncode == 77:
        pytest.skip("needs Linux 6.3")
    assert (done.stdout, done.stderr) == (f"{compiled}\n", "")
    assert_close(np.load(tmp_path / "signature.npy"), oracles.ridgelet_signature(np.tri(8)))
