"""The programs of workloads.py for `wf.jit`, op for op and under the same names."""

import warpfuse as wf

EPS = 1e-5


def f32(x):
    return x.astype(wf.float32)


def bias_gelu(x, bias):
    return wf.gelu(f32(x) + f32(bias), approximate="tanh").astype(x.dtype)


def swiglu(gate, up):
    return (wf.silu(f32(gate)) * f32(up)).astype(gate.dtype)


def rope(q, cos, sin):
    half = q.shape[-1] // 2
    rotated = wf.concat((-q[..., half:], q[..., :half]), axis=-1)
    return (f32(q) * cos + f32(rotated) * sin).astype(q.dtype)


def adamw(p, g, m, v):
    m[...] = 0.9 * m + 0.1 * g
    v[...] = 0.999 * v + 0.001 * g * g
    p[...] = p * (1 - 1e-5) - 1e-3 * m / (wf.sqrt(v) + 1e-8)
    return ()


def transpose_add(a, b):
    return a + b.T


def rms_norm(x, w):
    y = f32(x)
    rstd = wf.rsqrt(wf.mean(wf.square(y), axis=-1, keepdims=True) + EPS)
    return (y * rstd * f32(w)).astype(x.dtype)


def add_rms_norm(x, residual, w):
    h = x + residual
    return rms_norm(h, w), h


def rms_norm_fp8(x, w):
    y = f32(x)
    y = y * wf.rsqrt(wf.mean(wf.square(y), axis=-1, keepdims=True) + EPS) * f32(w)
    scale = wf.clip(wf.max(wf.abs(y), axis=-1, keepdims=True), min=1e-12) / 448.0
    return wf.clip(y / scale, -448.0, 448.0).astype(wf.float8_e4m3fn), scale


def layer_norm(x, w, b):
    y = f32(x)
    var, mean = wf.var(y, axis=-1, keepdims=True), wf.mean(y, axis=-1, keepdims=True)
    return ((y - mean) * wf.rsqrt(var + EPS) * f32(w) + f32(b)).astype(x.dtype)


def softmax(x):
    y = f32(x)
    e = wf.exp(y - wf.max(y, axis=-1, keepdims=True))
    return (e / wf.sum(e, axis=-1, keepdims=True)).astype(x.dtype)


def cross_entropy_with_grad(logits, target):
    y = f32(logits)
    top = wf.max(y, axis=-1, keepdims=True)
    e = wf.exp(y - top)
    total = wf.sum(e, axis=-1, keepdims=True)
    loss = wf.log(total) + top - f32(wf.take_along_axis(logits, target[:, None]))
    hit = wf.arange(y.shape[-1]) == target[:, None]
    return loss, (e / total - f32(hit)).astype(logits.dtype)


def column_sum(x):
    return wf.sum(f32(x), axis=0)


def squared_norm(x):
    return wf.sum(wf.square(f32(x)))


def relu_backward_with_bias_grad(dy, x):
    dx = wf.where(x > 0, dy, 0.0)
    return dx, wf.sum(f32(dx), axis=0)


def batch_norm_channels_last(x, w, b):
    y = f32(x)
    var, mean = wf.var(y, axis=0), wf.mean(y, axis=0)
    return wf.relu((y - mean) * wf.rsqrt(var + EPS) * w + b).astype(x.dtype), mean, var


def rms_norm_backward(dy, x, w, rstd):
    g, xhat = f32(dy), f32(x) * rstd
    wg = g * f32(w)
    dx = (wg - xhat * wf.mean(wg * xhat, axis=-1, keepdims=True)) * rstd
    return dx.astype(x.dtype), wf.sum(g * xhat, axis=0).astype(w.dtype)


def layer_norm_backward(dy, x, w, mean, rstd):
    g, xhat = f32(dy), (f32(x) - mean) * rstd
    wg = g * f32(w)
    centred = wg - wf.mean(wg, axis=-1, keepdims=True)
    dx = (centred - xhat * wf.mean(wg * xhat, axis=-1, keepdims=True)) * rstd
    dw, db = wf.sum(g * xhat, axis=0), wf.sum(g, axis=0)
    return dx.astype(x.dtype), dw.astype(w.dtype), db.astype(w.dtype)


def linear(x, w):
    return wf.linear(x, w)


def linear_bias_gelu(x, w, b):
    return wf.gelu(wf.linear(x, w, b), approximate="tanh")


def gated_linear(x, w_gate, w_up):
    return wf.silu(wf.linear(x, w_gate)) * wf.linear(x, w_up)


def scaled_linear(x, w, x_scale, w_scale):
    return (wf.linear(f32(x), f32(w)) * x_scale * w_scale).astype(wf.bfloat16)
