"""The memory-bound programs of workloads.py for NumPy's float32 arrays, under the same names."""

import math

import ml_dtypes
import numpy as np

from workloads import EPS


def bias_gelu(x, bias):
    y = x + bias
    return 0.5 * y * (1 + np.tanh(math.sqrt(2 / math.pi) * (y + 0.044715 * y * y * y)))


def swiglu(gate, up):
    return gate / (1 + np.exp(-gate)) * up


def rope(q, cos, sin):
    half = q.shape[-1] // 2
    return q * cos + np.concatenate((-q[..., half:], q[..., :half]), axis=-1) * sin


def adamw(p, g, m, v):
    m *= 0.9
    m += 0.1 * g
    v *= 0.999
    v += 0.001 * g * g
    p *= 1 - 1e-5
    p -= 1e-3 * m / (np.sqrt(v) + 1e-8)
    return ()


def transpose_add(a, b):
    return np.add(a, b.T, order="C")


def rms_norm(x, w):
    return x * (1 / np.sqrt(np.square(x).mean(-1, keepdims=True) + EPS)) * w


def add_rms_norm(x, residual, w):
    h = x + residual
    return rms_norm(h, w), h


def rms_norm_fp8(x, w):
    y = rms_norm(x, w)
    scale = np.maximum(np.abs(y).max(-1, keepdims=True), 1e-12) / 448.0
    return np.clip(y / scale, -448.0, 448.0).astype(ml_dtypes.float8_e4m3fn), scale


def layer_norm(x, w, b):
    centred = x - x.mean(-1, keepdims=True)
    return rms_norm(centred, w) + b


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    e /= e.sum(-1, keepdims=True)
    return e


def cross_entropy_with_grad(logits, target):
    top = logits.max(-1, keepdims=True)
    e = np.exp(logits - top)
    total = e.sum(-1, keepdims=True)
    loss = np.log(total) + top - np.take_along_axis(logits, target[:, None], -1)
    e /= total
    e[np.arange(len(target)), target] -= 1
    return loss, e


def column_sum(x):
    return x.sum(0)


def squared_norm(x):
    return np.square(x).sum()


def relu_backward_with_bias_grad(dy, x):
    dx = dy * (x > 0)
    return dx, dx.sum(0)


def batch_norm_channels_last(x, w, b):
    mean = x.mean(0)
    centred = x - mean
    var = np.square(centred).mean(0)
    return np.maximum(centred * (w / np.sqrt(var + EPS)) + b, 0), mean, var


def rms_norm_backward(dy, x, w, rstd):
    xhat, wg = x * rstd, dy * w
    return (wg - xhat * (wg * xhat).mean(-1, keepdims=True)) * rstd, (dy * xhat).sum(0)


def layer_norm_backward(dy, x, w, mean, rstd):
    xhat, wg = (x - mean) * rstd, dy * w
    dx = (wg - wg.mean(-1, keepdims=True) - xhat * (wg * xhat).mean(-1, keepdims=True)) * rstd
    return dx, (dy * xhat).sum(0), dy.sum(0)
