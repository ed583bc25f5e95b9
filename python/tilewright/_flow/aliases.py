"""Works out which tensors a name may really be, once a loop or a branch has given it a copy."""

from collections import defaultdict

from tilewright._flow.snapshots import Contents, Leaf, Snapshots, tensors_in
from tilewright._language.sharing import Sharing, inherit, notes_to_inherit
from tilewright._language.state import Identity
from tilewright._language.tensor import Tensor


def _tensors(snapshots: Snapshots) -> dict[Leaf, Tensor]:
    places = [place for place in snapshots if not isinstance(place, Contents)]
    return dict(found for place in places for found in tensors_in(snapshots[place], (place,)))


def _identity_of(tensor: Tensor) -> Identity:
    tensor._state.identity.add(tensor)
    return tensor._state.identity


def same_on_every_path(*paths: Snapshots) -> dict[Leaf, tuple[int, ...]]:
    """Leaves with equal keys hold one tensor whichever path is taken, so they can share a copy."""
    tensors = [_tensors(snapshots) for snapshots in paths]
    return {
        leaf: tuple(id(one.get(leaf)) for one in tensors) for found in tensors for leaf in found
    }


class Aliases:
    """Two names may be one tensor only if they are on some one path. So two buffers that a loop
    swaps are never taken for each other, though either name may hold either."""

    def __init__(self, start: int) -> None:
        self._start = start
        self._older: dict[Leaf, set[Identity]] = defaultdict(set)
        self._peers: dict[Leaf, set[Leaf]] = defaultdict(set)
        self._originals: dict[Leaf, list[Identity]] = defaultdict(list)
        self._legacies: dict[Leaf, list[Sharing]] = defaultdict(list)

    def count(self) -> int:
        """How many possible aliases have been noted. The number only grows, so a loop can tell when
        a trace has found no new ones."""
        return sum(map(len, self._older.values())) + sum(map(len, self._peers.values()))

    def note_path(self, snapshots: Snapshots) -> None:
        holders: dict[Identity, list[Leaf]] = defaultdict(list)
        for leaf, tensor in _tensors(snapshots).items():
            self._originals[leaf].append(tensor._state.identity)
            self._legacies[leaf] += filter(None, [notes_to_inherit(tensor._state.identity)])
            # A copy of an argument cannot be written, and reads the argument when it has to.
            if not tensor._is_argument:
                holders[_identity_of(tensor)].append(leaf)
        for identity, leaves in holders.items():
            for other in (identity, *identity.may_be):
                is_older = other.born < self._start and other.is_reachable()
                for leaf in leaves:
                    self._peers[leaf].update(
                        peer for peer in holders.get(other, ()) if peer != leaf
                    )
                    self._older[leaf].update([other] * is_older)

    def link(self, copies: dict[Leaf, Tensor]) -> None:
        identities = {leaf: _identity_of(copy) for leaf, copy in copies.items()}
        copies_of: dict[Identity, list[Identity]] = defaultdict(list)
        for leaf, identity in identities.items():
            for original in dict.fromkeys(self._originals.get(leaf, ())):
                copies_of[original].append(identity)
        for leaf, identity in identities.items():
            for legacy in self._legacies.get(leaf, ()):
                inherit(identity, legacy, copies_of)
            peers = [identities[peer] for peer in self._peers.get(leaf, ()) if peer in identities]
            for other in (*self._older.get(leaf, ()), *peers):
                if other is not identity:
                    identity.link(other)
