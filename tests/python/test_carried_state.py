"""Python state that a run-time loop or branch changes is carried, or refused on its line.

The judge is the same function, run by Python on NumPy arrays.
"""

import collections
import dataclasses
import functools
import itertools
import logging
import types

import numpy as np
import pytest
import torch

import tilewright as tw
from python_judge import LANGUAGE
from support import kernel_of, marked_line

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

COUNTS = [[3, 1, 0, 4], [0, 0, 2, 1], [1, 2, 1, 0]]
RIGHT, REFUSED = [], []
TICKS = 0


def right(body):
    RIGHT.append(body)
    return body


def refused(message):
    return lambda body: REFUSED.append(pytest.param(body, message, id=body.__name__))


def run(call, counts):
    memory = np.int64([counts, [1, 2, 3, 4], [0] * 4])
    call(*memory)
    return memory.tolist()


@right
def one_arm_rebinds_and_the_other_writes(tw, n, x, out):
    t = x * 0
    if n[2] > 0:
        t = t + 1
    else:
        t[:] = x
    out[:] = t


@right
def two_names_made_in_each_arm(tw, n, x, out):
    if n[1] > 0:
        a = b = x + 1
    else:
        a = b = x + 2
    a[:] = x * 5
    out[:] = b


@right
def a_tensor_stays_itself_in_a_carried_tuple(tw, n, x, out):
    total = x * 0
    state = total, 0
    for _ in tw.loop(n[0]):
        state[0][:] = state[0] + x
        state = state[0], state[1] + 1
    out[:] = total + state[1]


@right
def fields_of_all_kinds(tw, n, x, out):
    @dataclasses.dataclass(slots=True)
    class Slotted:
        at: int = 0

    class Shared:
        count = 0

    slotted, window, counts = Slotted(), collections.deque([0, 0]), collections.Counter(seen=0)
    nested = {"inner": [types.SimpleNamespace(total=x * 0)]}
    for i in tw.loop(n[0]):
        slotted.at += 2
        Shared.count += i
        counts.update(seen=3)
        window.append(window.popleft() + i + 1)
        nested["inner"][0].total = nested["inner"][0].total + x
    out[:] = nested["inner"][0].total + slotted.at + Shared.count + counts["seen"] + window[1] * 9


@right
def a_global_that_a_helper_changes(tw, n, x, out):
    def tick(by):
        global TICKS
        TICKS = TICKS * (by > 0) + by

    tick(0)
    for i in tw.loop(n[0]):
        if i != 1:
            tick(i + 1)
    out[0] = TICKS


@right
def a_library_object_whose_attribute_is_named(tw, n, x, out):
    record = logging.LogRecord("", 0, "", 0, "", (), None)
    for _ in tw.loop(n[0]):
        record.lineno += 2
    out[0] = record.lineno


@right
def a_sum_from_none(tw, n, x, out):
    total = None
    for i in tw.loop(n[0]):
        total = x + i if total is None else total + x
    if total is not None:
        out[:] = total


@right
def a_search_that_may_find_nothing(tw, n, x, out):
    found = None
    for i in tw.loop(4):
        if n[i] == 2:
            found = i
    out[0] = -1 if found is None else found


@right
def a_start_that_is_summed_before_it_is_broadcast(tw, n, x, out):
    held = x[0:1] + 0
    for i in tw.loop(3):
        out[i : i + 1] = tw.sum(held, 0)
        held = held + x


@right
def a_shape_that_is_read_before_it_changes(tw, n, x, out):
    w = x + 0
    for i in tw.loop(n[0]):
        out[i] = w.shape[0]
        w = tw.reshape(w, [2, 2])


@right
def a_flag(tw, n, x, out):
    first = True
    for i in tw.loop(n[0]):
        out[i] = 5 if first is True else 7
        if not first:
            out[3] = i
        first = False


@right
def a_setting_that_the_first_step_changes(tw, n, x, out):
    mode = "start"
    for i in tw.loop(n[0]):
        out[i] = len(mode)
        mode = "on"


@right
def a_float_through_two_loops(tw, n, x, out):
    scale = 8.0
    for _ in range(2):
        for _ in tw.loop(n[1]):
            scale = scale * 0.5
    out[:] = tw.cast(tw.cast(x, tw.DT_FP64) * scale * 4, tw.DT_INT64)


@right
def a_name_for_an_argument_sees_later_writes(tw, n, x, out):
    chosen = out + 9
    if n[1] > 0:
        chosen = x
    x[:] = x * 2
    out[:] = chosen


@right
def lists_swap_and_are_changed(tw, n, x, out):
    old, new = [x + 0], [x * 0]
    for _ in tw.loop(n[0]):
        new[0] = old[0] * 2
        old, new = new, old
    out[:] = old[0] + new[0] * 100


@right
def effects_of_the_build(tw, n, x, out):
    log, memo, names = [x], {}, itertools.count()

    @functools.cache
    def twice(k):
        return 2 * k

    def square(k):
        if k not in memo:
            memo[k] = k * k
        return memo[k]

    for _ in range(2):
        for i in tw.loop(n[0]):
            log.append(x + i)
            print(f"step {next(names):03} of {len(log)}")
            out[:] = out + log[-1] + log[0] + square(3) + twice(i)
    assert len(log) > 0


@right
def a_list_that_each_step_fills_again(tw, n, x, out):
    parts = []
    for i in tw.loop(n[0]):
        parts.clear()
        parts += [x[0:2] + i]
        parts.append(x[2:4])
        out[:] = out + tw.concat(parts)


@right
def a_constructor_with_a_loop(tw, n, x, out):
    class Sum:
        def __init__(self, times):
            self.total = 0
            for i in tw.loop(times):
                self.total += i

    out[0] = Sum(n[0]).total


@right
def dead_code(tw, n, x, out):
    if False:
        out[0] = (lambda: 1)()
    for i in tw.loop(n[0]):
        out[i] = i


@right
def early_returns(tw, n, x, out):
    def sign(k):
        if k < 2:
            return x * -1
        if k == 2:
            return x * 0
        return x

    out[:] = sign(n[1])
    if n[0] > 0:
        return
    out[0] = 77


@right
def caches_in_nested_loops_and_branches(tw, n, x, out):
    squares, tiles = {}, {}

    def square(k):
        if k in squares:
            return squares[k]
        squares[k] = k * k
        return squares[k]

    def tile(k):
        found = tiles.get(k)
        if found is None:
            found = tiles[k] = [1, k]
        return found

    for i in tw.loop(n[0]):
        for _ in tw.loop(n[1]):
            if i > 0:
                out[i] = out[i] + square(3) + len(range(tile(2)[1]))
    out[0] = square(3) + len(range(tile(2)[1]))


@right
def a_log_is_read_and_a_counter_is_checked(tw, n, x, out):
    log, counts, said = [], {"steps": 0}, set()

    def say_once(message):
        if message in said:
            return
        said.add(message)

    for i in tw.loop(n[0]):
        counts["steps"] += 1
        if counts["steps"] > 1000:
            raise RuntimeError
        log.append("step %d" % counts["steps"])  # noqa: UP031
        logging.getLogger(__name__).warning("step %d", counts["steps"])
        say_once("hello")
        out[i] = 1
    print(", ".join(log))
    for line in log:
        print(line)


@right
def a_tuple_that_may_be_none(tw, n, x, out):
    pair = None
    for i in tw.loop(n[0]):
        if i > 1:
            pair = x + i, i
        if pair:
            out[i] = 1
    out[3] = 5 if isinstance(pair, tuple) else 6


@right
def an_attribute_whose_default_is_on_the_class(tw, n, x, out):
    class Steps:
        count = 1

    steps = Steps()
    for _ in tw.loop(n[0]):
        steps.count += 1
    out[0] = steps.count if isinstance(steps.count + 0, int) else -1


@right
def state_in_the_layers_of_a_pytorch_model(tw, n, x, out):
    class Cell(torch.nn.Module):
        total = 0

        def forward(self, v):
            for _ in tw.loop(n[1]):
                self.total = self.total + v
            return v + self.total

    cells = torch.nn.ModuleList([Cell(), Cell()])
    for _ in tw.loop(n[0]):
        for cell in cells:
            out[:] = cell(out + x)


@right
def an_unbound_variable_that_is_caught(tw, n, x, out):
    for _ in tw.loop(n[0]):
        try:
            total = total + x
        except NameError:
            total = x + 0
        out[:] = total


@right
def an_object_that_answers_for_any_attribute(tw, n, x, out):
    class Settings(dict):
        __slots__ = ()
        __getattr__ = dict.__getitem__

    settings = Settings(scale=2)
    for i in tw.loop(n[0]):
        out[i] = settings.scale


@pytest.mark.parametrize("body", RIGHT)
def test_it_gives_what_python_gives(body):
    kernel = kernel_of(functools.partial(body, tw), 3)
    for counts in COUNTS:
        expected = run(functools.partial(body, LANGUAGE), counts)
        assert run(kernel, counts) == run(kernel.eager, counts) == expected


@refused("'log' was changed in a run-time loop")
def the_length_of_a_log(n, x, out):
    log = []
    for i in tw.loop(n[0]):
        log.append(i)
    out[0] = len(log)  # here


@refused("'log' was changed in a run-time loop")
def the_item_that_the_last_step_appended(n, x, out):
    log = [1]
    for i in tw.loop(n[0]):
        out[i] = log[-1]  # here
        log.append(5)


@refused("'settings' was changed in a run-time loop")
def a_key_that_one_arm_adds(n, x, out):
    settings = {}
    if n[0] > 0:
        settings["k"] = 7
    out[0] = settings.get("k", 0)  # here


@refused("'seen' was changed in a run-time loop")
def a_set_that_guards_a_write(n, x, out):
    seen = set()
    for _ in tw.loop(n[0]):
        if 1 not in seen:  # here
            out[0] = out[0] + 1
        seen.add(1)


@refused("'numbers' was changed in a run-time loop")
def an_iterator(n, x, out):
    numbers = itertools.count()
    for i in tw.loop(n[0]):
        out[i] = next(numbers)  # here


@refused("'cursor' was changed in a run-time loop")
def an_array_on_the_host(n, x, out):
    cursor = np.zeros(1, int)
    for _ in tw.loop(n[0]):
        out[cursor[0]] = 1  # here
        cursor[0] += 1


@refused("'f' .which is not the same kind of value in both arms")
def a_function_from_each_arm(n, x, out):
    if n[0] > 0:

        def f(t):
            return t + 1
    else:

        def f(t):
            return t * 2

    out[:] = f(x)  # here


@refused("'mode' was perhaps changed from 'a' to 'b'")
def a_string_after_a_loop_that_may_not_run(n, x, out):
    mode = "a"
    for _ in tw.loop(n[0]):
        mode = "b"
    out[0] = mode == "b"  # here


@refused("may have given this list another name")
def a_list_that_is_changed_under_a_chosen_name(n, x, out):
    a, b = [1], [2]
    chosen = a if n[0] > 0 else b
    chosen[0] = 5
    out[0] = a[0]  # here


@refused("not known until the kernel runs")
def a_run_time_integer_as_a_key(n, x, out):
    out[0] = {3: 1}.get(n[0], 0)  # here


@refused("give the variable a value beforehand")
def a_variable_that_only_later_steps_read(n, x, out):
    for i in tw.loop(n[0]):
        if i > 0:
            out[:] = previous  # noqa: F821  # here
        previous = x + i  # noqa: F841


@pytest.mark.parametrize(("body", "message"), REFUSED)
def test_it_is_refused_on_its_line(body, message):
    with pytest.raises(tw.UserError, match=message) as raised:
        run(kernel_of(body, 3), COUNTS[0])
    assert str(raised.value).startswith(f"{__file__}:{marked_line(body)}: ")


def test_a_counter_of_the_build_is_a_number_afterwards():
    counts = {"steps": 0}

    def body(n, x, out):
        for i in tw.loop(n[0]):
            counts["steps"] += 1
            out[i] = 1
        counts["steps"] += 100

    run(kernel_of(body, 3), COUNTS[0])
    assert (type(counts["steps"]), counts["steps"]) == (int, 101)


def test_a_scalar_of_another_build_is_refused():
    kept = []

    def keeps(n, x, out):
        kept.append(n[0])
        out[0] = 1

    def uses(n, x, out):
        out[0] = n[1] + kept[0]

    run(kernel_of(keeps, 3), COUNTS[0])
    with pytest.raises(tw.UserError, match="from the build of another kernel"):
        run(kernel_of(uses, 3), COUNTS[0])


def test_a_known_scalar_keeps_the_rules_of_the_language():
    def body(n, x, out):
        for i in tw.loop(1):
            out[0], out[1], out[2] = ~(i >= 0), (i + 7) / 7, int((i + 3) * 0.5) + (i + 2) ** 3

    assert run(kernel_of(body, 3), COUNTS[0])[2] == [0, 1, 9, 0]


@pytest.mark.parametrize("start", ["tensor", "integer", "own sum", "own memory"])
def test_nested_loops_do_not_multiply_their_traces(start):
    runs = []

    def nest(depth, n, x, total):
        if depth == 0:
            runs.append(None)
            return total + (x if start == "own sum" else 1)
        own = 0 if start == "own sum" else x * 0
        for _ in tw.loop(n[0]):
            total = nest(depth - 1, n, x, total)
            if start == "own sum":
                own = own + x
            elif start == "own memory":
                own[0] = 1
        return total + own if start.startswith("own") else total

    def body(n, x, out):
        out[:] = x + nest(12, n, x, 0 if start == "integer" else x + 1)

    kernel_of(body, 3).source(*np.zeros((3, 4), np.int64))
    assert len(runs) <= 3 * 12


def test_a_carried_integer_that_meets_a_float_gives_a_float():
    @tw.jit
    def kernel(n: tw.Tensor(), out: tw.Tensor()):
        scale = 3
        if n[0] > 0:
            scale = -scale
        out[:] = out * (scale * 0.5)

    kernel(np.int32([1]), out := np.ones(2, np.float32))
    assert out.tolist() == [-1.5, -1.5]
