"""Notices a kernel that is built again and again, and says what keeps changing."""

import collections
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from tilewright._jit.arguments import TensorType, is_array
from tilewright._jit.fingerprint import fingerprint
from tilewright._jit.from_torch import DescribedTensor
from tilewright._jit.parameters import Parameters, TensorParameter

MANY = 10


def _fixed_by_build(
    parameters: Parameters, types: Sequence[TensorType], values: Sequence[Any]
) -> Iterator[tuple[str, str, Hashable]]:
    """Yields each thing that a build has fixed: what it is, how to leave it open, and its value."""
    shapes = (shape for _, shape in types)
    for (name, kind), value in zip(parameters.items(), values, strict=True):
        if isinstance(kind, TensorParameter) or (kind is None and is_array(value)):
            described = kind or (
                TensorParameter.describing(name, value)
                if isinstance(value, DescribedTensor)
                else None
            )
            for axis, size in enumerate(next(shapes)):
                if not (described and described.dynamic_axes >> axis & 1):
                    yield f"sizes of axis {axis} of '{name}'", "annotate that axis as DYNAMIC", size
        elif kind is None:
            is_number = isinstance(value, int | float) or hasattr(value, "dtype")
            remedy = "annotate it as Scalar" if is_number else "pass the same object each time"
            yield f"values of '{name}'", remedy, fingerprint(value)


class Rebuilds:
    def __init__(self, parameters: Parameters) -> None:
        self._parameters = parameters
        self._seen: dict[str, set[Hashable]] | None = collections.defaultdict(set)

    def complaint(self, types: Sequence[TensorType], values: Sequence[Any]) -> str:
        """Counts a build. Gives the warning, if it is now due. It is due only once."""
        if self._seen is None:
            return ""
        causes = []
        for what, remedy, value in _fixed_by_build(self._parameters, types, values):
            self._seen[what].add(value)
            causes += [(what, remedy)] if len(self._seen[what]) == MANY else []
        if not causes:
            return ""
        self._seen = None
        listed = ", and for as many ".join(what for what, _ in causes)
        return f"the kernel has been built again for {MANY} {listed}. For one build, {causes[0][1]}"
