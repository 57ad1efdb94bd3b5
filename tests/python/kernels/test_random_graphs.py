"""Random programs against the reference. WARPFUSE_RANDOM_GRAPHS sets how many."""

import os
from collections import Counter

import pytest
from warpfuse import _capi

from random_graphs import OPS, random_case, random_reduction
from runner import Runner

COUNT = int(os.environ.get("WARPFUSE_RANDOM_GRAPHS", "240"))
REDUCTIONS = max(COUNT // 3, 160)
PARTS = 24
# NVRTC takes far longer than the simulator, so it gets some of the shorter programs.
COMPILE_EVERY = 13
COMPILED_LINES = 20


def test_the_programs_are_made_of_every_op():
    assert set(OPS) == {_capi.wf_op_name(i) for i in range(_capi.wf_op_count())}


def check(runner, case, seed):
    try:
        return case.check(runner)
    except Exception as failure:
        failure.add_note(
            f"Seed {seed}. Run this in tests/python/kernels:\n\n{case.script(runner.name)}"
        )
        raise


@pytest.mark.parametrize("part", range(min(PARTS, COUNT)))
def test_a_random_program_agrees_with_the_reference(runner, part):
    targets = runner.compile_for
    for seed in range(part, COUNT, PARTS):
        case = random_case(seed)
        compiles = seed % COMPILE_EVERY == 0 and case.source.count("\n") <= COMPILED_LINES
        runner.compile_for = targets if compiles else ()
        check(runner, case, seed)


# A family, with a residency or with a key whose value is above 1.
PATHS = [
    "row registers",
    "row shared",
    "row reread",
    "row registers cluster",
    "row shared cluster",
    "row reread cluster",
    "row reread split",
    "column",
    "column group",
    "column split",
    "row_column",
    "row_column cluster",
    "row_column group",
    "row_column split",
    "realign=flat",
    "realign=skew",
    "realign=staged",
    "exchange=mbarrier",
    "lookahead_cache=l1",
]
# A family or a load, with a form of buffering; and the other keys of rings.
FORMS = ["pipelined", "warp_specialized"]
BUFFERED = ["row registers", "row shared", "row reread", "column", "row_column"]
LOADS = ["plain", "cp_async", "bulk", "tma"]
RING_KEYS = [
    "tail=epilogue",
    "tail=predicated",
    "slot_release=block_sync",
    "slot_release=mbarrier",
    "cache_in_registers=True",
    "prefetch=0",
    "compute_groups=2",
]
PATHS += [f"{kind} {form}" for kind in BUFFERED + LOADS for form in FORMS] + RING_KEYS
PATHS += ["pipelined cluster", "pipelined split", "warp_specialized split"]


def paths_of(schedule):
    kind = f"{schedule['family']} {schedule.get('resident', '')}".strip()
    keys = [key for key in ("cluster", "group", "split") if schedule.get(key, 1) > 1]
    values = {f"{key}={value}" for key, value in schedule.items()}
    if "buffering" not in schedule:
        return {kind, *(f"{kind} {key}" for key in keys), *values}
    form = schedule["buffering"]
    return {
        f"{kind} {form}",
        f"{schedule['load']} {form}",
        *(f"{form} {key}" for key in keys),
        *values,
    }


@pytest.mark.gpu
@pytest.mark.parametrize("part", range(PARTS))
def test_random_reductions_agree_with_the_reference_on_cuda(part):
    for seed in range(part, REDUCTIONS, PARTS):
        check(Runner("cuda", compile_for=()), random_reduction(seed), seed)


def test_random_reductions_agree_with_the_reference_on_every_path():
    runner, programs = Runner("sim", compile_for=()), Counter()
    for seed in range(REDUCTIONS):
        kernels = check(runner, random_reduction(seed), seed)
        programs.update({path for kernel in kernels for path in paths_of(kernel.schedule)})
    assert [path for path in PATHS if programs[path] == 0] == [], programs
