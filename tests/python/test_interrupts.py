"""Signals that arrive while a kernel is built or runs."""

import pytest

from support import run_script

HEADING = """
    import signal, numpy as np, tilewright as tw
    T = tw.Tensor()
"""


@pytest.mark.parametrize("way", ["__call__", "reference", "eager"])
@pytest.mark.parametrize("parallel", [False, True])
def test_an_interrupt_stops_a_long_loop(tmp_path, way, parallel):
    script = f"""{HEADING}
    @tw.jit
    def kernel(n: T, x: T):
        for i in tw.loop(2, parallel={parallel}):
            for _ in tw.loop(n[0]):
                x[i : i + 1] = tw.sin(x[i : i + 1]) + 1

    kernel.{way}(np.int64([1]), x := np.zeros((2, 512), np.float32))
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        kernel.{way}(np.int64([10**15]), x)
    except KeyboardInterrupt:
        x[:] = 0
        kernel.{way}(np.int64([1]), x)
        print(x.min(), x.max())
    """
    assert run_script(tmp_path, script) == "1.0 1.0\n"


def test_a_handler_may_call_a_kernel_while_another_is_built_or_runs(tmp_path, cache_dir):
    script = f"""{HEADING}
    @tw.jit
    def count(n: T, x: T, step):
        total = x * 0
        for _ in tw.loop(n[0]):
            total = total + step
        x[:] = total

    def handle(*_):
        count(np.int64([3]), inner, 2)

    inner, outer = np.zeros((2, 64), np.int64)
    handle()
    signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    count(np.int64([2 * 10**7]), outer, 5)
    signal.setitimer(signal.ITIMER_REAL, 0)
    print(set(inner.tolist()), set(outer.tolist()))
    """
    assert run_script(tmp_path, script) == "{6} {100000000}\n"
