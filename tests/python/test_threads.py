"""How many threads a kernel gets, wherever it is called from."""

from support import run_script

# Time that other threads spend on the processor is work on the kernel, since nothing else runs.
# On a busy machine they may only wake, and find that the caller has done it all.
COUNTING = """
    import multiprocessing, os, time
    from concurrent.futures import ThreadPoolExecutor
    import numpy as np
    import tilewright as tw

    @tw.jit
    def heavy(x: tw.Tensor()):
        x[:] = tw.sin(tw.exp(tw.cos(x)))

    def is_shared():
        heavy(x := np.ones(1 << 18, np.float32))
        own, whole = time.thread_time(), time.process_time()
        for _ in range(200):
            heavy(x)
        return (time.process_time() - whole) - (time.thread_time() - own) > 1e-4
"""
SETTINGS = {
    "OMP_NUM_THREADS": "2",
    "MKL_NUM_THREADS": "2",
    "OMP_WAIT_POLICY": "passive",
    "OPENBLAS_NUM_THREADS": "1",
}


def test_pytorchs_setting_reaches_other_threads(tmp_path):
    source = """
    import torch
    with ThreadPoolExecutor(1) as pool:
        for threads in (1, 2, 1):
            torch.set_num_threads(threads)
            print(pool.submit(is_shared).result())
    """
    assert run_script(tmp_path, COUNTING + source, **SETTINGS).split() == ["False", "True", "False"]


def test_workers_get_threads(tmp_path):
    source = """
    if __name__ == "__main__":
        print(is_shared())
        for method in ("fork", "forkserver"):
            with multiprocessing.get_context(method).Pool(1) as pool:
                print(pool.apply(is_shared))
    """
    assert run_script(tmp_path, COUNTING + source, **SETTINGS).split() == ["True"] * 3
