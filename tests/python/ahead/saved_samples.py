"""The programs whose saved files stand for format 1. Running this module writes files for them."""

import sys
from pathlib import Path

import numpy as np
import warpfuse as wf

FOLDER = Path(__file__).parent / "format1"
WIDTH = 256


def scaled_rows(xp, x, ids, scale, counts):
    """Host scalars, a gather with its index check, a reduction and an update."""
    rows = xp.take(x, ids, axis=0) * (scale * 2 + 1)
    counts[...] = counts + 1
    return rows, xp.sum(rows, axis=0)


def arguments(batch):
    x = (np.arange(8 * WIDTH).reshape(8, WIDTH) % 13 - 6).astype(np.float32)
    return x, np.arange(batch) * 3 % 8, 1.5, np.arange(batch, dtype=np.int16)


def scaled_rows_program(**options):
    graph = wf.Graph()
    x = graph.input((8, WIDTH), wf.float32, name="x")
    ids, scale = graph.input((None,), wf.int64, name="ids"), graph.scalar(name="scale")
    for result in scaled_rows(wf, x, ids, scale, graph.input((None,), wf.int16, name="counts")):
        graph.output(result)
    return graph.compile(options={"compile": "never"}, **options)


def prepare_scaled_rows(program, target, batches=range(6)):
    program.prepare((8, WIDTH), ["n"], 0.0, ["n"], sizes={"n": batches}, target=target)
    return program


def specialized_program():
    """Tensor maps, a persistent grid and register counts."""
    graph = wf.Graph()
    graph.output(wf.sum(graph.input((None, WIDTH), wf.float32) * 2, axis=1))
    pins = {"load": "tma", "threads": 256, "registers": (40, 232), "blocks": 2}
    return graph.compile(schedule=pins, options={"compile": "never"})


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    both = prepare_scaled_rows(prepare_scaled_rows(scaled_rows_program(), "sim"), "sm_90a")
    both.save(folder / "scaled_rows.wfp")
    prepare_scaled_rows(scaled_rows_program(), "cpu").save(folder / "scaled_rows_for_cpu.wfp")
    specialized = specialized_program()
    for target in ("sim", "sm_90a"):
        specialized.prepare((300, WIDTH), target=target)
    specialized.save(folder / "specialized.wfp")
