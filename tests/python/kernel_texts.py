"""Writes the source text of random kernels. Nothing here imports Tilewright.

A text is meant to be run twice: as a kernel, and by Python on NumPy arrays (see python_judge.py).
So it uses only constructs that mean the same in both, unless `careless` is set. Its arguments are
all INT64: `n` holds small counts, `x` and `out` have four elements, and `d` has a dynamic length.
`s` is an integer that each call passes.

Each kernel uses only a few of the features, so that it combines those few often.
"""

import random

FEATURES = {  # Each feature, with the fraction of kernels that use it.
    "dict": 0.3,
    "attribute": 0.3,
    "list": 0.3,
    "tuple": 0.3,
    "nonlocal": 0.3,
    "global": 0.15,
    "helper": 0.4,
    "callable": 0.15,
    "second name": 0.15,
    "swap": 0.2,
    "in-place reshape": 0.2,
    "part": 0.6,
    "scatter": 0.3,
    "dynamic": 0.4,
    "ragged": 0.25,
    "sum from zero": 0.25,
    "none": 0.2,
    "flag": 0.25,
    "float": 0.15,
    "late name": 0.25,
    "log": 0.2,
    "memo": 0.1,
    "unroll": 0.15,
    "reshaped": 0.15,
    "comprehension": 0.15,
    "spellings": 0.4,
    "steps": 0.3,
    "masks": 0.3,
    "result": 0.3,
    "scalar": 0.3,
}
DEEPEST = 3

PREAMBLE = """\
import types
import numpy as np

def zeros():
    return tw.zeros(4, dtype=tw.DT_INT64)

def add_to(target, term):
    target[:] = target + term

def repeat(times, t, step):
    for j in tw.loop(times):
        t = t + step + j
    return t

def choose(k, a, b):
    if k % 2 == 0:
        return a + 1
    chosen = b - 1
    if k > 3:
        chosen = chosen * 2
    return chosen

class Counter:
    def __init__(self):
        self.count = 0

    def __call__(self, times):
        for _ in tw.loop(times):
            self.count = self.count + 1
        return self.count
"""


class _Writer:
    def __init__(self, seed, careless):
        self.random = random.Random(seed)
        self.careless = careless
        self.features = {name for name, share in FEATURES.items() if self.chance(share)}
        self.lines = []
        self.depth = 0
        self.branches = 0
        self.shape = "[4]"
        self.counters = []
        # The assignable expressions that hold a tensor, and those that hold an integer.
        self.tensors = ["a", "b"]
        self.integers = ["k", "m"]
        self.late_names = []

    def chance(self, share):
        return self.random.random() < share

    def pick(self, *options):
        """Returns the text of a random option.

        An option is a string or a function that returns one. It may also be a pair (feature,
        option), which is considered only if the kernel has that feature.
        """
        usable = [
            option[1] if isinstance(option, tuple) else option
            for option in options
            if not isinstance(option, tuple) or self.has(option[0])
        ]
        chosen = self.random.choice(usable)
        return chosen() if callable(chosen) else chosen

    def has(self, feature):
        return self.careless if feature == "careless" else feature in self.features

    def write(self, text):
        self.lines += ["    " * (self.depth + 1) + line for line in text.splitlines()]

    # Expressions

    def number(self, low=0, high=4):
        return str(self.random.randint(low, high))

    def position(self, size=4):
        return self.pick(
            lambda: self.number(0, size - 1),
            lambda: f"abs({self.integer(1)}) % {size}",
            ("careless", lambda: self.integer(0)),
        )

    def integer(self, depth=2):
        def part():
            return self.integer(depth - 1)

        if depth == 0 or self.chance(0.45):
            return self.pick(
                self.number,
                lambda: f"n[{self.number(0, 3)}]",
                *self.counters * 2,
                *self.integers,
                ("dynamic", "d.shape[0]"),
                ("scalar", "s"),
                ("spellings", lambda: self.pick("d.size", "a.ndim")),
                ("tuple", "pair[1]"),
                ("ragged", "extent(ragged)"),
                ("callable", "counter.count"),
                ("memo", lambda: f"square_of({self.number()})"),
            )
        return self.pick(
            lambda: f"({part()} {self.pick('+', '-')} {part()})",
            lambda: f"({part()} * {self.number(-2, 3)})",
            lambda: f"(abs({part()}) {self.pick('//', '%')} {self.number(1, 3)})",
            lambda: f"{self.pick('min', 'max')}({part()}, {part()})",
            lambda: f"({part()} if {part()} > 1 else {part()})",
            lambda: f"(abs({self.named_tensor()}[{self.position()}]) % 9)",
            ("careless", lambda: f"({part()} {self.pick('//', '%', '&', '|')} {self.number(1)})"),
        )

    def condition(self):
        def compare():
            return f"{self.integer(1)} {self.pick('<', '>', '==', '!=', '<=')} {self.integer(1)}"

        return self.pick(
            compare,
            compare,
            lambda: f"n[{self.number(0, 3)}] > {self.number(0, 2)}",
            lambda: f"({compare()}) {self.pick('&', '|')} ({compare()})",
            lambda: f"not {compare()}",
            ("flag", lambda: self.pick("first", "not first")),
            ("scalar", lambda: f"{self.integer(1)} * 0.5 > {self.number(0, 2)}"),
        )

    def trips(self):
        return self.pick(
            lambda: self.number(0, 3),
            lambda: f"n[{self.number(0, 3)}]",
            lambda: f"n[{self.number(0, 3)}]",
            lambda: f"min({self.integer(1)}, 3)",
        )

    def named_tensor(self):
        return self.pick(
            "x",
            "out",
            *self.tensors * 2,
            *self.late_names,
            ("tuple", "pair[0]"),
            ("in-place reshape", "flat"),
        )

    def new_tensor(self, depth=2):
        """An expression for a new tensor, which shares memory with no variable."""

        def part():
            return (
                self.named_tensor()
                if depth == 0 or self.chance(0.6)
                else self.new_tensor(depth - 1)
            )

        return self.pick(
            lambda: f"({part()} {self.pick('+', '-')} {part()})",
            lambda: f"({part()} + {self.integer(1)})",
            lambda: f"({part()} * {self.number(-2, 3)} + {self.integer(0)})",
            lambda: self.pick(
                lambda: f"tw.clone({part()})",
                lambda: f"tw.maximum({part()}, {part()})",
                lambda: f"tw.where({part()} > {self.number()}, {part()}, {part()})",
                lambda: f"({part()} + tw.sum({part()}, 0))",
                lambda: f"tw.cumsum({part()}, 0)",
            ),
            ("part", lambda: f"tw.concat([{part()}[1:4], {part()}[0:1]])"),
            ("scatter", lambda: f"tw.gather({part()}, 0, {part()} % 4)"),
            ("helper", lambda: f"repeat({self.trips()}, {part()} + 1, {part()})"),
            ("helper", lambda: f"choose(abs({self.integer(1)}), {part()}, {part()})"),
            ("dynamic", lambda: f"({part()} + tw.sum({self.tile()}, 0))"),
            ("ragged", lambda: f"({part()} + tw.sum(ragged, 0))"),
            ("sum from zero", lambda: f"({part()} + total)"),
            ("float", lambda: f"scaled({part()}, scale)"),
            ("reshaped", lambda: f"(tw.reshape(shaped, [4]) + {part()})"),
            *[("spellings", lambda: self.spelling(part))] * 3,
            *[("steps", lambda: self.stepped(part))] * 2,
            ("masks", lambda: f"np.where({self.mask(part)}, {part()}, {part()})"),
            ("masks", lambda: f"({self.mask(part)}).astype(np.int64)"),
            ("scalar", lambda: f"scaled({part()}, {self.integer(1)} % 1 + s * 0.25)"),
        )

    def spelling(self, part):
        axis = self.number(0, 1)
        return self.pick(
            lambda: (
                f"({part()} + {part()}.{self.pick('max', 'min', 'sum')}({self.pick('', 'axis=0')}))"
            ),
            lambda: f"({part()}[:, None] - {part()}[None]).{self.pick('max', 'sum')}(axis={axis})",
            lambda: (
                f"({part()}.reshape(2, 2).T + {part()}.reshape(-1, 2).sum({axis}, keepdims=True)).ravel()"
            ),
            lambda: f"(({part()} % 64).astype(np.float64).mean() * 4).astype(np.int64) + {part()}",
            lambda: f"np.{self.pick('maximum', 'subtract', 'bitwise_xor')}({part()}, {part()})",
            lambda: f"np.{self.pick('abs', 'cumsum', 'sort', 'square')}({part()})",
            lambda: f"np.roll({part()}, {self.integer(1)})",
            lambda: f"np.stack([{part()}, {part()}], axis={axis}).min(axis={axis})",
            lambda: f"{part()}[{part()} % 8 - 4]",
            lambda: f"{part()}.clip(-3, abs({self.integer(1)}))",
        ).join("()")

    def stepped(self, part):
        ends = [self.pick("", lambda: self.number(-5, 5), lambda: self.integer(0)) for _ in "ab"]
        step = self.pick("-1", "2", "-2", "3")
        return self.pick(
            lambda: f"({part()}[::-1] + {part()})",
            lambda: f"np.concatenate([{part()}[1::2], {part()}[::-2]])",
            lambda: f"({part()} + {self.pick(part, 'd')}[{ends[0]} : {ends[1]} : {step}].sum())",
        )

    def mask(self, part):
        def one():
            return f"({part()} {self.pick('<', '>', '==')} {self.number()})"

        return self.pick(lambda: f"{one()} {self.pick('&', '|', '^')} {one()}", lambda: f"~{one()}")

    def tile(self):
        return f"tw.view(d, [4], [abs({self.integer(1)})])"

    def tensor(self):
        if self.has("second name") and self.chance(0.3):
            return self.named_tensor()
        return self.new_tensor()

    def target(self):
        return self.pick(
            "out",
            "out",
            *self.tensors,
            ("tuple", "pair[0]"),
            ("second name", "x"),
            ("in-place reshape", "flat"),
        )

    # Statements

    def assignment(self):
        pick, new, integer, target = self.pick, self.new_tensor, self.integer, self.target

        def two(names):
            return self.random.sample(names, 2)

        def name():
            return pick(*self.tensors)

        def count():
            return pick(*self.integers)

        def pair():
            return f"pair = ({pick('pair[0]', self.tensor)}, {pick('pair[1] + 1', integer)})"

        def row():
            return f"row = [{pick('row[0]', self.tensor)}, {pick('row[1]', integer)}]"

        def window():
            return f"p = {self.position(3)}\n{target()}[p : p + 2] = {self.tensor()}[1:3]"

        def square():
            return pick(
                lambda: f"square = tw.reshape({pick(*['flat'] * 4, target)}, [2, 2], inplace=True)",
                lambda: f"square[{self.position(2)}, {self.position(2)}] = {integer()}",
                lambda: f"{name()} = tw.reshape(square, [4])",
            )

        def reshaped():
            return f"shaped = tw.reshape(shaped, {self.shape_for_reshaped()}){pick('', ' + 1')}"

        def total():
            return "total = 0" if self.chance(0.25) else f"total = total + {new()}"

        return pick(
            *[lambda: f"{name()} = {self.tensor()}"] * 2,
            lambda: f"{target()}[:] = {pick(self.tensor, self.named_tensor)}",
            lambda: f"{count()} = {pick(integer, self.number)}",
            lambda: f"{count()} += {pick('1', lambda: integer(0))}",
            ("part", lambda: f"{target()}[{self.position()}] = {integer()}"),
            ("part", window),
            ("second name", lambda: "{} = {} = {}".format(*two(self.tensors), new())),
            ("swap", lambda: "{0}, {1} = {1}, {0}".format(*two(self.tensors))),
            ("swap", lambda: "{0}, {1} = {1}, {0}".format(*two(self.integers))),
            ("tuple", pair),
            ("list", row),
            ("helper", lambda: f"add_to({target()}, {self.tensor()})"),
            ("nonlocal", lambda: pick(f"bump({integer(1)})", f"absorb({new()})")),
            ("global", lambda: f"tick({integer(1)})"),
            ("callable", lambda: f"{count()} = counter({self.trips()})"),
            ("scatter", self.scatter),
            *[("in-place reshape", square)] * 3,
            ("dynamic", lambda: f"d[:] = d + {integer(1)}"),
            ("ragged", lambda: f"ragged = {pick(self.tile, 'ragged + 1')}"),
            ("sum from zero", total),
            ("none", lambda: f"best = {new(0)} if best is None else best + {new(0)}"),
            ("flag", lambda: f"first = {pick('False', 'False', 'True', 'not first')}"),
            ("float", lambda: f"scale = {pick('scale * 0.5', '2.0', '-scale', '3')}"),
            ("late name", self.late_name),
            ("log", lambda: pick(f"log.append({integer(1)})", "log.append(f'{len(log)}')")),
            ("reshaped", reshaped),
            ("comprehension", lambda: f"[m := m + {integer(0)} for _ in range(2)]"),
            ("comprehension", lambda: f"a, b = [t + {integer(0)} for t in (b, a)]"),
            (
                "steps",
                lambda: f"{target()}[{pick('::2', '1::2', '::-2', '3:1:-1')}] = {new()}[1:3]",
            ),
            ("steps", lambda: f"{pick(target, 'd')}[{pick('::3', '1::-1', '1::2')}] = {integer()}"),
            ("masks", lambda: f"{target()}[{self.mask(self.named_tensor)}] = {integer()}"),
            ("spellings", lambda: f"{target()}[{pick(':', '1:3')}] = {integer()}"),
            ("careless", lambda: f"{name()} += {new()}"),
            ("careless", lambda: f"{name()} = {self.named_tensor()}[0:4]"),
            ("careless", lambda: f"{target()}[1:3][:] = {new()}[0:2]"),
        )

    def shape_for_reshaped(self):
        """A shape for the variable `shaped`.

        It seldom changes inside a branch, since arms that leave different shapes make it unusable.
        """
        if not self.branches or self.chance(0.1):
            self.shape = self.pick("[2, 2]", "[1, 4]", "[4]")
        return self.shape

    def scatter(self):
        how = self.pick("", ', reduce="add"')
        line = f"tw.scatter_({self.target()}, 0, {self.named_tensor()} % 4, {self.tensor()}{how})"
        return "\n".join([line] * self.random.choice([1, 1, 2]))

    def late_name(self):
        line = f"late = {self.new_tensor()}"
        self.late_names = ["late"]
        return line

    def block(self, heading, length):
        self.write(heading)
        self.depth += 1
        self.statements(length)
        self.depth -= 1

    def loop(self):
        counter = f"i{len(self.counters)}"
        trips, number = self.trips(), self.number
        steps = self.pick(
            *[f" in tw.loop({trips})"] * 3,
            f" in tw.loop({trips}, {number(-1, 1)}, -{number(1, 2)})",
            " in range(2)",
            ("dynamic", " in tw.loop(0, d.shape[0], 4)"),
            ("unroll", f", width in tw.loop_unroll({trips}, unroll_list=[2])"),
        )
        self.counters.append(counter)
        self.block(f"for {counter}{steps}:", self.random.randint(1, 4))
        self.counters.pop()

    def branch(self):
        self.branches += 1
        self.block(f"if {self.condition()}:", self.random.randint(1, 2))
        if self.chance(0.15):
            self.block(f"elif {self.condition()}:", 1)
        if self.chance(0.5):
            self.block("else:", self.random.randint(1, 2))
        self.branches -= 1

    def statements(self, count):
        for _ in range(count):
            nests = (
                self.depth < DEEPEST
                and len(self.lines) < 45
                and self.chance(0.55 - 0.13 * self.depth)
            )
            if nests:
                (self.loop if self.chance(0.55) else self.branch)()
            else:
                self.write(self.assignment())

    def kernel(self):
        self.write("a, b, k, m = x + 1, zeros(), 0, n[3]")
        holders = {
            "dict": ("state = {'t': x * 2, 'k': 1}", "state['t']", "state['k']"),
            "attribute": ("own = types.SimpleNamespace(t=x - 1, k=0)", "own.t", "own.k"),
            "list": ("row = [x * 3, 2]", "row[0]", "row[1]"),
        }
        for feature, (start, tensor, integer) in holders.items():
            if self.has(feature):
                self.write(start)
                self.tensors.append(tensor)
                self.integers.append(integer)
        for feature, start in _STARTS.items():
            if self.has(feature):
                self.write(start)
        self.statements(self.random.randint(2, 4))
        # Leave some variables out of the result, since dead values take other paths through the
        # compiler.
        ends = [*self.tensors, *self.integers, *(end for f, end in _ENDS.items() if self.has(f))]
        for end in ends:
            if self.chance(0.75):
                self.write(f"out[:] = out * 3 + {end}")
        if self.has("none"):
            self.write("if best is not None:\n    out[:] = out * 3 + best")
        self.write("out[0] = out[0] + 1")
        if self.has("result"):
            self.write(f"return {self.tensor()}, [{self.integer()}, d[::2]]")
        heading = "def kernel(n: Static, x: Static, out: Static, d: Dynamic, s: Scalar):"
        return "\n".join([PREAMBLE, heading, *self.lines, ""])


_STARTS = {
    "tuple": "pair = (x + 5, 0)",
    "nonlocal": (
        "def bump(by):\n    nonlocal k\n    k = k + by\n"
        "def absorb(t):\n    nonlocal a\n    a = a + t"
    ),
    "global": "global ticks\nticks = 0\ndef tick(by):\n    global ticks\n    ticks += by",
    "callable": "counter = Counter()",
    "in-place reshape": "flat = x + 4\nsquare = tw.reshape(flat, [2, 2], inplace=True)",
    "ragged": "ragged = tw.view(d, [4], [0])",
    "sum from zero": "total = 0",
    "none": "best = None",
    "flag": "first = True",
    "float": "scale = 4.0",
    "log": "log = []",
    "memo": (
        "memo = {}\ndef square_of(v):\n"
        "    if v not in memo:\n        memo[v] = v * v\n    return memo[v]"
    ),
    "reshaped": "shaped = x + 2",
}
_ENDS = {
    "tuple": "pair[0] + pair[1]",
    "global": "ticks",
    "callable": "counter.count",
    "in-place reshape": "tw.reshape(square, [4])",
    "ragged": "tw.sum(ragged, 0) + extent(ragged)",
    "sum from zero": "total",
    "float": "scaled(x, scale)",
    "reshaped": "tw.reshape(shaped, [4])",
}


def kernel_text(seed, careless=False):
    """The source of a random kernel. A `careless` one may use constructs that differ from NumPy."""
    return _Writer(seed, careless).kernel()
