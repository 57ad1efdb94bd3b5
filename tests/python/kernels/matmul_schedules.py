"""A schedule for each form of the GPU's matmul family, and what tells its kernels apart."""

from pinned import pins

# Few blocks, so that each takes several tiles and its ring wraps.
SCHEDULES = [
    pins(tile=(128, 256, 64), blocks=2),
    pins(tile=(128, 256, 64), blocks=2, cluster=2),
    pins(tile=(128, 256, 64), blocks=1, stages=3),
    pins(tile=(128, 192, 64), blocks=3, issuers=(1, 3)),
    pins(tile=(256, 64, 64), blocks=2, stages=2, registers=(24, 240)),
    pins(tile=(128, 64, 128), blocks=4, cluster=4, stages=3, prefetch=1),
    pins(tile=(128, 64, 64), blocks=2, compute_groups=1, stages=2, prefetch=0),
    pins(tile=(64, 8, 64), blocks=7, stages=5),
    pins(tile=(64, 40, 256), blocks=5),
    pins(tile=(16, 64, 128), blocks=9),
    pins(tile=(32, 128, 64), blocks=4, cluster=2),
    pins(tile=(128, 128, 64), blocks=1, ping_pong=True, stages=3),
    pins(tile=(128, 128, 64), blocks=4, ping_pong=True, cluster=2),
    pins(tile=(64, 256, 64), blocks=9, ping_pong=True),
    pins(tile=(128, 128, 64), blocks=2, buffering="pipelined", stages=3),
    pins(tile=(128, 128, 64), blocks=2, tail="epilogue", cluster=2),
    pins(tile=(64, 64, 64), blocks=3, slot_release="block_sync", stages=2),
    pins(tile=(64, 64, 64), blocks=3, slot_release="mbarrier", stages=3, prefetch=2),
    pins(tile=(256, 128, 64), blocks=2, load="cp_async"),
    pins(tile=(128, 128, 64), blocks=2, load="cp_async", stages=2, threads=256),
    pins(tile=(64, 32, 128), blocks=5, load="cp_async", stages=4, tail="epilogue"),
    pins(tile=(64, 64, 64), blocks=5, load="cp_async", stages=2, prefetch=0),
]


def kernel_key(kernel):
    """The counts of parts and of blocks are launch arguments."""
    fixed = {key: value for key, value in kernel.schedule.items() if key not in ("split", "blocks")}
    return kernel.region, str(fixed)
