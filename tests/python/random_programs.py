"""Generates random kernels and their arguments, and checks them against the reference evaluator.

An *exact* program uses only operations whose results are specified to the bit, so it can take any
data and store anywhere. An *approximate* program takes values between -2 and 2, and tracks a bound
on its rounding error.
"""

import random
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
from ml_dtypes import finfo

import tilewright as tw
from support import DTYPES, FLOATS, NUMPY, TW, assert_same, awkward, kernel_of

SIZES = [2, 3, 4, 5, 7, 8, 10, 16, 17, 31, 32, 33, 64, 66, 100, 130, 300, 1100]
LAYOUTS = ["dense"] * 4 + ["permuted", "padded", "stepped", "reversed"]


@dataclass
class Argument:
    dtype: np.dtype
    axes: list  # For each axis, its index in `Case.shape`, or None if it has size 1.
    layout: str
    order: list
    pool: int  # Arguments with the same pool number are views of one array, and may overlap.
    start: int
    written: bool


class Case:
    """The randomly chosen arguments of one program: their shapes, dtypes, layouts and overlaps."""

    def __init__(self, seed, exact, dtypes=DTYPES):
        self.dtypes = dtypes
        rng = self.rng = random.Random(seed)
        self.shape = [2**20]
        while np.prod(self.shape) > 30_000:
            self.shape = [rng.choice(SIZES) for _ in range(rng.choice([1, 2, 2, 2, 3, 3, 4]))]
        if rng.random() < 0.3:
            # Axes of equal size are easy for the compiler to mix up.
            self.shape[rng.randrange(len(self.shape))] = min(self.shape)
        self.dynamic = [rng.random() < 0.25 for _ in self.shape]
        usable = [dtype for dtype in (DTYPES if exact else FLOATS) if dtype in dtypes]
        dtypes = [*rng.sample(usable, 2), np.dtype("f4")]
        self.inputs = rng.randint(1, 3)
        self.arguments = []
        for i in range(self.inputs + rng.randint(1, 3)):
            axes = [
                axis if i == 0 or rng.random() < 0.75 else None for axis in range(len(self.shape))
            ]
            written = i >= self.inputs or (exact and rng.random() < 0.3)
            layout = rng.choice(LAYOUTS if written else [*LAYOUTS, "expanded"])
            new = Argument(
                rng.choice(dtypes),
                axes,
                layout,
                rng.sample(range(len(axes)), len(axes)),
                i,
                0,
                written,
            )
            if exact and i > 0 and rng.random() < 0.3:
                old = rng.choice(self.arguments)
                new.dtype, new.pool, new.start = old.dtype, old.pool, rng.choice([0, 0, 1, 9])
                if rng.random() < 0.6 and old.layout != "expanded":
                    new.axes, new.layout, new.order = old.axes, old.layout, old.order
            self.arguments.append(new)

    def annotations(self):
        return [
            tw.Tensor(
                [tw.DYNAMIC if a is not None and self.dynamic[a] else tw.STATIC for a in arg.axes]
            )
            for arg in self.arguments
        ]

    def shapes_to_try(self):
        yield self.shape
        if any(self.dynamic):
            yield [
                self.rng.choice([0, 1, 2, 9, n - 1, n + 1]) if d else n
                for n, d in zip(self.shape, self.dynamic, strict=True)
            ]

    def memory(self, shape, draw):
        """One array for each pool, with room for any layout and for guard elements."""
        size = 40 + 2 * int(np.prod([n + 1 for n in shape]))
        return {arg.pool: draw(size, arg.dtype) for arg in self.arguments}

    def carve(self, shape, memory):
        return [
            self._carve(arg, shape, memory[arg.pool][8 + arg.start :]) for arg in self.arguments
        ]

    @staticmethod
    def _carve(arg, program_shape, flat):
        shape = [1 if axis is None else program_shape[axis] for axis in arg.axes]

        def dense(sizes):
            return flat[: int(np.prod(sizes))].reshape(sizes)

        match arg.layout:
            case "permuted":
                return dense([shape[axis] for axis in arg.order]).transpose(np.argsort(arg.order))
            case "padded":
                return dense([n + 1 for n in shape])[tuple(slice(n) for n in shape)]
            case "stepped":
                return dense([*shape[:-1], 2 * shape[-1]])[..., ::2]
            case "reversed":
                return np.flip(dense(shape), arg.order[0])
            case "expanded":
                return np.broadcast_to(
                    dense([1 if a == arg.order[0] else n for a, n in enumerate(shape)]), shape
                )
        return dense(shape)


def is_unit(size):
    return isinstance(size, int) and size == 1


def is_float(x):
    return NUMPY[x.dtype] in FLOATS


def as_number(x):
    return tw.cast(x, tw.DT_INT32) if x.dtype == tw.DT_BOOL else x


class ExactProgram:
    def __init__(self, seed, case, tensors):
        self.rng = random.Random(seed)
        self.dtypes = case.dtypes
        self.targets = [t for t, arg in zip(tensors, case.arguments, strict=True) if arg.written]
        self.values = list(tensors[: case.inputs])
        self.scalars = []
        self.depth = 0

    def draw(self):
        for _ in range(self.rng.randint(3, 14)):
            self.step()
        for target in self.targets:
            self.store(target)

    def step(self):
        if self.depth < 2 and self.rng.random() < 0.12:
            self.depth += 1
            self.rng.choice([self.loop, self.loop, self.tiled, self.branch])()
            self.depth -= 1
        elif self.rng.random() < 0.15:
            self.store(self.rng.choice(self.targets))
        else:
            make = self.rng.choice(
                [
                    self.unary,
                    self.binary,
                    self.binary,
                    self.select,
                    self.cast,
                    self.reduce,
                    self.reduce,
                    self.reread,
                    self.window,
                    self.rearrange,
                    self.multiply,
                    self.index,
                ]
            )
            self.values.append(make())

    def pick(self):
        return self.rng.choice(self.values[-3:] if self.rng.random() < 0.7 else self.values)

    def scalar(self):
        """A small integer that is known only at run time, or sometimes a constant."""
        if self.rng.random() < 0.3:
            return self.rng.choice([0, 0, 1, 2, -1])
        if self.scalars and self.rng.random() < 0.7:
            return self.rng.choice(self.scalars) * self.rng.choice([1, 2, 5]) - self.rng.choice(
                [0, 0, 1]
            )
        x = tw.cast(self.pick(), tw.DT_INT8)
        return x[(0,) * x.dim] % 5

    def block(self, state, values):
        """Generates the body of a loop or a branch, and returns one of its values.

        The generator is reset to `state` first, so that each trace of a body gets the same
        statements.
        """
        self.rng.setstate(state)
        self.values = list(values)
        for _ in range(self.rng.randint(1, 4)):
            self.step()
        return self.pick()

    def like(self, x, model):
        return self.fit(x, model) if self.rng.random() < 0.7 else self.fit(self.window(x), model)

    def loop(self):
        carried, count, trips = tw.clone(self.pick()), 0, self.scalar() + 1
        state, values, scalars = self.rng.getstate(), self.values, self.scalars
        for i in tw.loop(trips):
            self.scalars = [*scalars, i, count]
            carried = self.like(self.block(state, [*values, carried]), carried)
            count = count + i % 2
        self.values, self.scalars = [*values, carried], [*scalars, count]

    def tiled(self):
        """A loop over tiles of a target, whose iterations may or may not be independent."""
        target = self.rng.choice(self.targets)
        axis, tile = self.rng.randrange(target.dim), self.rng.choice([1, 4, 7, 32])
        step, shift = self.rng.choice([tile, tile, tile + 1, 3]), self.rng.choice([0, 0, 1, -2])
        sources = [tw.clone(self.pick()), self.rng.choice(self.targets), self.values[0]]
        state, values, scalars = self.rng.getstate(), self.values, self.scalars
        for i in tw.loop(0, target.shape[axis], step):
            offsets = [0] * target.dim
            tiles = []
            for source in sources:
                offsets[axis] = 0 if is_unit(source.shape[axis]) else i + shift
                shape = [
                    tile if a == axis and not is_unit(n) else n for a, n in enumerate(source.shape)
                ]
                tiles.append(tw.view(source, shape, offsets))
            self.rng.setstate(state)
            self.values, self.scalars = tiles, [*scalars, i]
            for _ in range(self.rng.randint(1, 4)):
                self.values.append(self.rng.choice([self.binary, self.reduce, self.select])())
            offsets[axis] = i
            tw.assemble(tw.cast(self.pick(), target.dtype), offsets, target)
        self.values, self.scalars = values, scalars

    def branch(self):
        merged, limit = tw.clone(self.pick()), self.scalar()
        values, scalars = self.values, self.scalars
        if limit > 0:
            merged[:] = self.like(self.block(self.rng.getstate(), values), merged)
            limit = 3
        else:
            self.scalars = scalars
            self.block(self.rng.getstate(), values)
        self.values, self.scalars = [*values, merged], [*scalars, limit]

    def window(self, x=None):
        x = self.pick() if x is None else x
        offsets = [self.scalar() if self.rng.random() < 0.5 else 0 for _ in x.shape]
        valid = [tw.SymbolicScalar(n - self.rng.choice([0, 0, 1, 3])) for n in x.shape]
        viewed = tw.view(x, x.shape, offsets, valid_shape=self.rng.choice([None, valid]))
        return tw.fillpad(viewed, value=1) if self.rng.random() < 0.3 else viewed

    def rearrange(self):
        x = self.pick()
        moved = tw.transpose(x, self.rng.randrange(x.dim), self.rng.randrange(x.dim))
        return tw.reshape(moved, x.shape)

    def multiply(self):
        x = tw.cast(self.pick(), tw.DT_INT8)
        if x.dim < 2 or not isinstance(x.shape[-1], int) or x.shape[-1] > 130:
            return x
        square = tw.matmul(x, x, tw.DT_INT32, a_trans=True)
        return x @ tw.cast(square, tw.DT_INT8)

    def index(self):
        x = tw.cast(self.pick(), tw.DT_INT32)
        axis = self.rng.randrange(x.dim)
        order = tw.argsort(x, axis, descending=self.rng.random() < 0.5)
        moved = [tw.gather(x, axis, order), tw.scatter(x, axis, order, x + 1), tw.cumsum(x, axis)]
        return self.rng.choice(moved)

    def pick_like(self, x):
        return (
            tw.cast(self.pick(), x.dtype)
            if self.rng.random() < 0.8
            else self.rng.choice([0, 1, 2, 3, 8])
        )

    def reread(self):
        target = self.rng.choice(self.targets)
        return self.rng.choice([target, tw.clone(target)])

    def unary(self):
        x = as_number(self.pick())
        more = [tw.sqrt, tw.floor, tw.round, tw.reciprocal] if is_float(x) else [tw.bitwise_not]
        return self.rng.choice([tw.neg, tw.abs, tw.relu, tw.sign, tw.logical_not, *more])(x)

    def binary(self):
        x = as_number(self.pick())
        more = [tw.div] if is_float(x) else [tw.floor_div, tw.bitwise_xor, tw.bitwise_right_shift]
        # The product is negated so that it cannot become a fused multiply-add, which rounds
        # differently.
        common = [
            tw.add,
            tw.sub,
            lambda a, b: -(a * b),
            tw.maximum,
            tw.minimum,
            tw.remainder,
            tw.lt,
            tw.eq,
        ]
        return self.rng.choice(common + more)(x, self.pick_like(x))

    def select(self):
        x = as_number(self.pick())
        return tw.where(tw.cast(self.pick(), tw.DT_BOOL), x, self.pick_like(x))

    def cast(self):
        mode, satmode = self.rng.choice(list(tw.CastMode)), self.rng.choice(list(tw.SaturationMode))
        return tw.cast(self.pick(), TW[self.rng.choice(self.dtypes)], mode, satmode)

    def reduce(self, x=None, axis=None):
        x = as_number(self.pick() if x is None else x)
        axis = self.rng.randrange(x.dim) if axis is None else axis
        reduce = self.rng.choice([tw.sum, tw.sum, tw.amax, tw.amin, tw.argmax, tw.argmin])
        if reduce is tw.sum and is_float(x):
            # Use small whole numbers, whose sum is exact in any order.
            x = tw.cast(tw.cast(x, tw.DT_INT8), x.dtype)
        return reduce(x, axis, keepdim=True)

    def fit(self, x, target):
        for axis, size in enumerate(target.shape):
            if is_unit(size) and not is_unit(x.shape[axis]):
                x = self.reduce(x, axis)
        x = tw.cast(x, target.dtype)
        return tw.where(tw.full(target.shape, 1, tw.DT_BOOL), x, x)

    def store(self, target):
        if self.rng.random() < 0.2:
            offsets = [self.scalar() for _ in target.shape]
            tw.assemble(tw.cast(self.pick(), target.dtype), offsets, target)
        else:
            target[:] = self.fit(self.pick(), target)


@dataclass
class Bounded:
    tensor: tw.Tensor
    size: float  # A bound on the magnitude of the elements.
    error: float  # How far two correct implementations can differ.


class ApproximateProgram:
    def __init__(self, seed, case, tensors):
        self.rng = random.Random(seed)
        self.values = [Bounded(tensor, 2, 0) for tensor in tensors[: case.inputs]]
        self.targets = tensors[case.inputs :]
        self.widest = tw.DT_FP64 if np.dtype("f8") in case.dtypes else tw.DT_FP32

    def draw(self):
        """Generates the program, and returns the bound on the error of each output."""
        for _ in range(self.rng.randint(3, 12)):
            value = self.rng.choice(
                [self.smooth, self.arithmetic, self.arithmetic, self.mean, self.normalise]
            )()
            if value.size < 100 and value.error < 0.02 * value.size:
                self.values.append(value)
        errors = []
        for target in self.targets:
            x = self.pick()
            for axis, size in enumerate(target.shape):
                x = self.mean(x, axis) if is_unit(size) else x
            x = self.cast(x, target.dtype)
            target[:] = x.tensor + tw.zeros(target.shape, dtype=target.dtype)
            errors.append(x.error)
        return errors

    @staticmethod
    def rounded(tensor, size, error, units=1):
        return Bounded(tensor, size, error + units * size * float(finfo(NUMPY[tensor.dtype]).eps))

    def pick(self):
        return self.rng.choice(self.values[-2:] if self.rng.random() < 0.7 else self.values)

    def cast(self, x, dtype):
        return self.rounded(tw.cast(x.tensor, dtype), x.size, x.error, units=x.error > 0)

    def smooth(self):
        x = self.pick()
        functions = [
            tw.tanh,
            tw.sigmoid,
            tw.sin,
            tw.cos,
            tw.erf,
            tw.atan,
            lambda x: tw.exp(-tw.abs(x)),
        ]
        return self.rounded(self.rng.choice(functions)(x.tensor), 1.6, 1.2 * x.error, units=4)

    def arithmetic(self):
        a = self.pick()
        b = self.cast(self.rng.choice(self.values), a.tensor.dtype)
        if self.rng.random() < 0.5:
            error = a.size * b.error + b.size * a.error + a.error * b.error
            return self.rounded(a.tensor * b.tensor, a.size * b.size, error)
        combine = self.rng.choice([tw.add, tw.sub, tw.maximum])
        return self.rounded(combine(a.tensor, b.tensor), a.size + b.size, a.error + b.error)

    def mean(self, x=None, axis=None):
        x = self.cast(x or self.pick(), self.rng.choice([tw.DT_FP32, tw.DT_FP32, self.widest]))
        axis = self.rng.randrange(x.tensor.dim) if axis is None else axis
        length = tw.max(x.tensor.shape[axis], 1)
        return self.rounded(tw.sum(x.tensor, axis, True) / length, x.size, x.error, units=8)

    def normalise(self):
        x = self.cast(self.pick(), tw.DT_FP32)
        result = tw.softmax(x.tensor, self.rng.randrange(x.tensor.dim))
        return self.rounded(result, 1, 2.1 * x.error, units=12 + x.size)


class VectorProgram(ExactProgram):
    """An ExactProgram with no sort or scan."""

    def index(self):
        x = tw.cast(self.pick(), tw.DT_INT32)
        axis = self.rng.randrange(x.dim)
        positions = tw.remainder(x, tw.maximum(x * 0 + x.valid_shape[axis], 1))
        moved = [tw.gather(x, axis, positions), tw.scatter(x, axis, positions, x + 1)]
        return self.rng.choice([*moved, tw.scatter(x, axis, positions, x, reduce="add")])


def run_each_way(case, kernel, draw, runs):
    """For each shape and each of `runs`, yields the memory after that run and the expected memory.

    The expected memory comes from the reference evaluator.
    """
    for shape in case.shapes_to_try():
        before = case.memory(shape, draw)
        evaluated = deepcopy(before)
        kernel.reference(*case.carve(shape, evaluated))
        for run in runs:
            compiled = deepcopy(before)
            run(kernel, *case.carve(shape, compiled))
            yield compiled, evaluated


def check_exact_program(seed, runs, dtypes=DTYPES, program=ExactProgram, **options):
    rng = np.random.default_rng(seed)
    edges = rng.choice([0, 0.001, 0.2])
    case = Case(seed, exact=True, dtypes=dtypes)
    kernel = kernel_of(lambda *t: program(seed, case, t).draw(), case.annotations(), **options)
    for compiled, evaluated in run_each_way(
        case, kernel, lambda n, t: awkward(rng, n, t, edges), runs
    ):
        for pool in compiled:
            assert_same(compiled[pool], evaluated[pool], f"seed {seed}, argument {pool}")


def check_approximate_program(seed, runs, dtypes=DTYPES, **options):
    rng = np.random.default_rng(seed)
    case = Case(seed, exact=False, dtypes=dtypes)
    errors = [0] * case.inputs  # Tracing the kernel appends the outputs' error bounds.
    kernel = kernel_of(
        lambda *t: errors.extend(ApproximateProgram(seed, case, t).draw()),
        case.annotations(),
        **options,
    )
    for compiled, evaluated in run_each_way(
        case, kernel, lambda n, t: rng.uniform(-2, 2, n).astype(t), runs
    ):
        for pool in compiled:
            actual, expected = compiled[pool].astype(float), evaluated[pool].astype(float)
            np.testing.assert_allclose(actual, expected, 0, errors[pool], err_msg=f"seed {seed}")
