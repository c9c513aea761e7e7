import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.errors import Invalid, TooLarge, Unavailable
from app.formats.confined import _within
from app.formats.text import decode
from app.helper_processes.pools import HelperPool
from tests.support import eventually

MIB = 2**20


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
@pytest.mark.parametrize(
    ("reader", "argument", "cause"), [(bytearray, 200 * MIB, "more memory"), (sum, range(10**12), "more time")]
)
def test_a_reader_past_its_limit_is_refused_and_the_next_is_served(reader, argument, cause):
    pool = HelperPool("files", 1)
    with pytest.raises(TooLarge, match=cause):
        pool.run(_within, (50 * MIB, 0.2), reader, (argument,))
    assert len(pool.run(_within, (50 * MIB, 5), bytearray, (MIB,))) == MIB


def test_refusals_faults_and_deaths_come_back_as_what_they_are():
    pool = HelperPool("files", 1)
    helper = pool.run(os.getpid)
    with pytest.raises(Invalid, match="cannot be read as ascii"):
        pool.run(decode, b"\xff", "ascii")
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        pool.run(divmod, 1, 0)
    assert pool.run(print, "a library's words") is None
    assert pool.run(os.getpid) == helper != os.getpid()
    with pytest.raises(Unavailable, match="ended with status -9"):
        pool.run(os.kill, helper, signal.SIGKILL)
    assert pool.run(os.getpid) != helper


def test_a_full_lane_refuses_and_holds_up_no_other():
    full, other = HelperPool("files", 1, patience_s=0.05), HelperPool("reports", 1)
    helper = full.run(os.getpid)
    with ThreadPoolExecutor(1) as pool:
        sleeping = pool.submit(full.run, time.sleep, 60)
        eventually(lambda: not full._idle)
        with pytest.raises(Unavailable, match="too many files"):
            full.run(os.getpid)
        assert other.run(abs, -1) == 1
        os.kill(helper, signal.SIGKILL)
        assert isinstance(sleeping.exception(), Unavailable)


@pytest.mark.parametrize("earlier", ["pool.run(os.getpid)", "pass"], ids=["at work", "starting"])
def test_a_helper_ends_with_its_worker(earlier):
    script = (
        f"import os, threading, time; from app.helper_processes.pools import HelperPool; pool = HelperPool('', 1); {earlier}; "
        "threading.Timer(0.02, os._exit, [0]).start(); pool.run(time.sleep, 600)"
    )
    # The helper shares the worker's standard error, so that closes only when both have ended.
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60).stderr == b""
