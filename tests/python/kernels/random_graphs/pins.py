"""Schedules to try a program under."""

VALUES = {
    "family": ["pointwise", "transpose", "row", "column", "general", "general"],
    "threads": [32, 64, 96, 256, 1024, (8, 4, 1), (4, 8, 3), (1, 32, 2)],
    "vector": [1, 1, 2, 2, 4, 8],
    "unroll": [1, 2, 3, 4, 7],
    "resident": ["registers", "shared", "reread"],
    "cluster": [2, 2, 3, *range(1, 9)],
    "group": [2, 4, 8, *range(1, 17)],
    "split": [2, 2, 3, 3, 4, 7, 16],
    "realign": ["flat", "skew", "skew", "staged"],
    "cache_in_registers": [False, True],
    "tail": ["epilogue", "epilogue", "predicated"],
    "slot_release": ["block_sync", "mbarrier"],
    "issuers": [0, 1, 3, (0, 1), (2, 0, 1)],
    "specialize_on": ["x", "y", "z"],
    "registers": [(40, 232), (24, 104), (56, 56)],
    "compute_groups": [1, 2, 2],
    # Few blocks, so that each goes round its ring. Six are whole clusters of two or three.
    "blocks": [1, 1, 2, 3, 6],
}
# Clusters and parts multiply the blocks, and the simulator is slow.
SMALL_BLOCKS = [32, 32, 64, 96, (8, 4, 1), (1, 32, 2)]


def _some(draft, **chances):
    return {
        key: draft.choice(VALUES[key]) for key, chance in chances.items() if draft.chance(chance)
    }


def _any(draft):
    keys = ["family", "threads", "vector", "unroll", "resident"]
    return {
        key: draft.choice(VALUES[key]) for key in draft.sample(keys, draft.choice([1, 1, 2, 3]))
    }


def _tiled(draft, **chances):
    pins = _some(draft, vector=0.3, unroll=0.5, **chances)
    if pins.get("cluster", 1) > 1 and draft.chance(0.6):
        pins["exchange"] = "barrier"
    return {"threads": draft.choice(SMALL_BLOCKS), **pins}


def _ring(draft, load):
    stages = draft.choice([2, 2, 3, 3, 4, 5])
    pins = {"load": load, "stages": stages, **_some(draft, cache_in_registers=0.6, blocks=0.9)}
    if draft.chance(0.6):
        pins["prefetch"] = draft.randrange(-stages, stages)
    engine = load in ("bulk", "tma")
    if draft.chance(0.5):
        pins |= _some(draft, tail=0.8, slot_release=0.7 * engine, issuers=0.2 * engine)
        return {"buffering": "pipelined", **pins}
    pins |= _some(draft, specialize_on=0.3, compute_groups=0.4, issuers=0.4 * engine)
    if draft.chance(0.15):
        pins |= {"threads": draft.choice([128, 256]), **_some(draft, registers=1)}
    return {"buffering": "warp_specialized", **pins}


def _buffered(draft, tries):
    """The tries with rings. Few tensors suit the copy engine, so its loads come first."""
    engine, threads = draft.choice(["bulk", "tma"]), draft.choice(["cp_async", "cp_async", "plain"])
    loads = [engine, threads, "plain"][draft.chance(0.3) :]
    return [pins | _ring(draft, load) for load in loads for pins in tries]


def _realigned(draft, tries):
    """The tries with wide vectors for any width. Columns need parts in phases for them."""
    pins = _some(draft, realign=1, vector=0.5)
    phased = [
        each | {"split": draft.choice([8, 16])} if "split" in each else each for each in tries
    ]
    return [each | pins for each in [*phased, {}]]


def _looking_ahead(pins):
    warms = pins.get("family") == "row_column"
    return pins | {"lookahead": 1} | ({"lookahead_cache": "l1"} if warms else {})


def schedules(draft):
    """Those that few programs can take come early."""
    tries = [
        _tiled(draft, resident=1, cluster=0.6, split=0.15),
        _tiled(draft, resident=1, cluster=0.6),
        {"family": "column", **_tiled(draft, group=0.8, split=0.3)},
        _tiled(draft, split=1, cluster=0.15, group=0.15),
        _any(draft),
    ]
    draft.shuffle(tries)
    tries.insert(0, {"family": "row_column", **_tiled(draft, group=0.8, cluster=0.5, split=0.5)})
    if draft.chance(0.5):
        tries = _buffered(draft, [*tries, _tiled(draft)]) + tries
    elif draft.chance(0.5):
        tries = _realigned(draft, tries) + tries
    if draft.chance(0.2):
        tries = [each if "load" in each else _looking_ahead(each) for each in tries]
    return [{0: pins} if draft.chance(0.15) else pins for pins in tries]
