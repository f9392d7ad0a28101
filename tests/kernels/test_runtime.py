import os
import subprocess
import sys

import numpy as np
import pytest

from sampan import kernels
from sampan.kernels import _native, _threads, platform

FLOAT32 = [name for name, _ in _native.DTYPES].index("float32")
MEGABYTE = 1 << 20


def floats(megabytes):
    return _native.allocate([int(megabytes * MEGABYTE) // 4], FLOAT32)


def run_python(code, **variables):
    command = [sys.executable, "-c", f"from sampan import kernels; {code}"]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


class TestAllocator:
    @pytest.mark.parametrize("count", [0, 1, 17, 100_000])
    def test_memory_is_aligned_for_the_widest_vector(self, count):
        assert _native.allocate([count], FLOAT32).data_ptr() % 64 == 0

    def test_a_freed_block_is_reused(self):
        address = floats(1).data_ptr()
        assert floats(0.99).data_ptr() == address

    def test_the_cache_stays_bounded_when_sizes_never_repeat(self):
        kernels.empty_cache()
        for megabytes in np.geomspace(1, 64, 60):
            floats(megabytes)
        stats = kernels.memory_stats()
        assert 0 < stats.cached <= 1.5 * stats.peak + 16 * MEGABYTE
        kernels.empty_cache()
        assert kernels.memory_stats().cached == 0

    def test_a_block_that_keeps_growing_leaves_none_behind(self):
        kernels.empty_cache()
        for megabytes in (4, 6, 7, 12, 16):
            floats(megabytes)
        assert kernels.memory_stats().cached == 16 * MEGABYTE
        address = floats(16).data_ptr()
        assert floats(9).data_ptr() == address
        kernels.empty_cache()

    def test_small_blocks_keep_their_elements_when_their_neighbours_are_freed(self):
        blocks = [floats(megabytes) for megabytes in np.linspace(0.07, 1.9, 50)]
        for number, block in enumerate(blocks):
            block._numpy_view(np.dtype("float32")).fill(number)
        del block, blocks[::2]
        kernels.empty_cache()
        for at, block in enumerate(blocks):
            assert (block._numpy_view(np.dtype("float32")) == 2 * at + 1).all()

    def test_a_spike_is_given_back_unless_it_keeps_returning(self):
        def cached_after_a_spike():
            floats(64)
            for _ in range(5000):
                floats(0.25)
            return kernels.memory_stats().cached

        kernels.empty_cache()
        assert cached_after_a_spike() < MEGABYTE
        assert cached_after_a_spike() > 64 * MEGABYTE
        kernels.empty_cache()

    @pytest.mark.parametrize("shape", [[1 << 58], [1 << 40, 1 << 40], [0, 1 << 40, 1 << 40]])
    def test_an_impossible_size_is_a_memory_error(self, shape):
        with pytest.raises(MemoryError, match=r"bytes|too large"):
            _native.allocate(shape, FLOAT32)

    def test_a_numpy_view_keeps_the_memory_alive(self):
        view = floats(1)._numpy_view(np.dtype("float32"))
        assert floats(1).data_ptr() != view.ctypes.data


class TestInstructionSets:
    @pytest.mark.parametrize("name", kernels.supported_instruction_sets())
    def test_the_variable_forces_the_choice(self, name):
        assert run_python("print(kernels.instruction_set())", SAMPAN_ISA=name).stdout == f"{name}\n"

    def test_an_unsupported_one_is_refused(self):
        assert "SAMPAN_ISA) is 'mmx', but this processor" in run_python("", SAMPAN_ISA="mmx").stderr

    @pytest.mark.skipif("amx" not in kernels.supported_instruction_sets(), reason="needs AMX")
    def test_small_signal_stacks_work_without_amx(self):
        install = (
            "import ctypes as c; stack = c.create_string_buffer(8192); "
            "assert c.CDLL(None).sigaltstack((c.c_size_t * 3)(c.addressof(stack), 0, 8192), 0) == 0"
        )
        assert run_python(install, SAMPAN_ISA="avx512").returncode == 0
        code = f"{install}; from sampan import kernels; print(kernels.instruction_set())"
        for name, message in [("", "avx512"), ("amx", "signal stack is too small")]:
            variables = os.environ | {"SAMPAN_ISA": name}
            done = subprocess.run([sys.executable, "-c", code], env=variables, capture_output=True)
            assert message.encode() in done.stdout + done.stderr


class TestThreadCount:
    @pytest.fixture
    def count(self, tmp_path, monkeypatch):
        monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(12), raising=False)

        def count(files):
            for name, text in {"membership": "0::/jobs/mine\n", **files}.items():
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name).write_text(text)
            paths = str(tmp_path), str(tmp_path / "membership")
            monkeypatch.setattr(_threads, "cpu_quotas", lambda: platform.cpu_quotas(*paths))
            return _threads.default_thread_count()

        return count

    @pytest.mark.parametrize(
        ("files", "expected"),
        [
            ({}, 12),
            ({"cpu.max": "max 100000\n"}, 12),
            ({"cpu.max": "250000 100000\n"}, 3),
            ({"jobs/cpu.max": "200000 100000", "jobs/mine/cpu.max": "800000 100000"}, 2),
            ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
            ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 12),
        ],
    )
    def test_affinity_and_quotas_limit_it(self, count, files, expected):
        assert count(files) == expected

    @pytest.mark.parametrize(("value", "expected"), [("5", 5), ("4,2", 4), ("0", 12), ("many", 12)])
    def test_openmps_variable_sets_it(self, count, monkeypatch, value, expected):
        monkeypatch.setenv("OMP_NUM_THREADS", value)
        assert count({}) == expected

    def test_a_count_below_one_is_refused(self):
        with pytest.raises(ValueError, match="count is 0"):
            kernels.set_num_threads(0)
