"""The points of a sweep: one of four programs, on a matrix of any shape and dtype."""

import dataclasses
from dataclasses import dataclass

import torch

from timing import Inputs
from workloads import BF16, F32, WORKLOADS, Workload

PROGRAMS = ("rms_norm", "softmax", "column_sum", "layer_norm_backward")
DTYPES = {"bf16": BF16, "f32": F32}


@dataclass(frozen=True)
class Case:
    program: str
    dtype: str
    rows: int
    width: int

    @property
    def name(self) -> str:
        return f"{self.program} {self.dtype} {self.rows}x{self.width}"

    def workload(self) -> Workload:
        model: Workload = next(w for w in WORKLOADS if w.program.__name__ == self.program)

        def convert(x: torch.Tensor) -> torch.Tensor:
            return x.to(DTYPES[self.dtype]) if x.dtype == BF16 else x

        def make(rows: int, width: int) -> Inputs:
            return tuple(map(convert, model.make(rows, width)))

        return dataclasses.replace(model, name=self.name, shape=(self.rows, self.width), make=make)
