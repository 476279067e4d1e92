"""The Python package's public names and signatures. A release may add to them, and no more."""

import inspect
from math import inf
from operator import attrgetter

import pytest
from package import memplan


def recorded_plan(
    *,
    size=None,
    lower=None,
    upper=None,
    id=None,
    alignment=None,
    offset=None,
    gaps=None,
    graph=None,
    strategy="auto",
    capacity=None,
    time_limit=None,
    threads=None,
    connection=None,
): ...


CALLS = {
    "plan": recorded_plan,
    "connect": lambda socket=None, *, arena=None, private=False: 0,
    "Connection.reserve": lambda self, plan, name=None, *, keep=False, zero=False, wait=0: 0,
    "Connection.turn": lambda self, plan, group, *, slots=1, zero=False, wait=inf: 0,
    "Connection.attach": lambda self, name, *, wait=0: 0,
    "Connection.get_or_create": lambda self, plan, name, fill, *, keep=False, wait=inf: 0,
    "Connection.remove": lambda self, name: 0,
    "Connection.status": lambda self: 0,
    "Connection.close": lambda self: 0,
    "Region.array": lambda self, buffer, dtype="uint8", shape=None: 0,
    "Region.memory": lambda self, buffer: 0,
    "Region.release": lambda self: 0,
}
ATTRIBUTES = {
    "Plan": "peak bound optimal strategy offsets sequence __len__ __getitem__ __iter__",
    "Region": "name plan size published __enter__ __exit__",
    "Connection": "__enter__ __exit__",
    "Status": "budget used peak cached cache_limit kept quota quota_used regions clients waiters",
}
ERRORS = {
    "InvalidError": ("invalid", ValueError),
    "TooLargeError": ("too-large", ValueError),
    "NoFitError": ("no-fit", Exception),
    "UndecidedError": ("undecided", Exception),
    "NoMemoryError": ("no-memory", MemoryError),
    "DeniedError": ("denied", PermissionError),
    "NotFoundError": ("not-found", LookupError),
    "ExistsError": ("exists", Exception),
    "TimeoutError": ("timeout", TimeoutError),
    "StateLostError": ("state-lost", Exception),
    "UnavailableError": ("unavailable", ConnectionError),
}


def breaks(recorded, function):
    """The parameters that make some call to `recorded` mean something else to `function`."""
    old, new = (inspect.signature(each).parameters for each in (recorded, function))

    def kept(was):
        now = new.get(was.name)
        if now is None or now.kind not in (was.kind, was.POSITIONAL_OR_KEYWORD):
            return False
        in_place = was.kind == was.KEYWORD_ONLY or (
            list(old).index(was.name) == list(new).index(was.name)
        )
        return in_place and was.default in (was.empty, now.default)

    required = [name for name, now in new.items() if name not in old and now.default is now.empty]
    return [name for name, was in old.items() if not kept(was)] + required


def test_comparison_allows_additions_only():
    def recorded(a, b=1, *, c=2): ...

    assert breaks(recorded, lambda a=0, b=1, d=3, *, e=4, c=2: 0) == []
    assert breaks(recorded, lambda a, d=3, b=1, *, c=2: 0) == ["b"]
    assert breaks(recorded, lambda a, *, b=1, c=2: 0) == ["b"]
    assert breaks(recorded, lambda a, b, *, c=3: 0) == ["b", "c"]
    assert breaks(recorded, lambda x, b=1, *, c=2: 0) == ["a", "x"]


@pytest.mark.parametrize("name", CALLS)
def test_call_is_kept(name):
    assert breaks(CALLS[name], attrgetter(name)(memplan)) == []


def test_torch_calls_are_kept():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")

    def tensor(region, buffer, dtype=torch.uint8, shape=None): ...

    def share_weights(module, name, *, connection=None, keep=False, wait=inf): ...

    for recorded in tensor, share_weights:
        assert breaks(recorded, getattr(memplan.torch, recorded.__name__)) == []


def test_names_and_attributes_are_kept():
    assert {"plan", "connect", "Buffer", "Error", *ATTRIBUTES, *ERRORS} <= set(memplan.__all__)
    # A Buffer is unpacked, so it cannot even grow.
    assert memplan.Buffer._fields == ("id", "size", "offset", "lower", "upper")
    plan, connection = memplan.plan(size=[1]), memplan.connect(private=True)
    values = plan, connection.reserve(plan), connection, connection.status()
    assert "0" in plan
    for value in values:
        kind = type(value).__name__
        names = ATTRIBUTES[kind]
        assert isinstance(value, getattr(memplan, kind))
        assert [name for name in names.split() if not hasattr(value, name)] == []


@pytest.mark.parametrize("name", ERRORS)
def test_error_is_kept(name):
    error, (code, base) = getattr(memplan, name)("why"), ERRORS[name]
    assert isinstance(error, memplan.Error) and isinstance(error, base)
    assert (error.code, error.buffer) == (code, None)
