"""Convolution on explicit windows of a padded array, as a reference for the op tables."""

import numpy as np


def amounts(sizes, spans, stride, padding):
    if padding is not None:
        return np.reshape(padding, (-1, 2))
    totals = np.maximum((np.ceil(np.divide(sizes, stride)) - 1) * stride + spans - sizes, 0)
    return np.stack([np.floor(totals / 2), np.ceil(totals / 2)], 1).astype(int)


def window_positions(sizes, kernel, stride, padding, dilation):
    """Return each window's flat positions in an image, with -1 for padding: (*windows, tap)."""
    spans = (np.array(kernel) - 1) * dilation + 1
    pairs = amounts(sizes, spans, stride, padding)
    grid = np.arange(np.prod(sizes)).reshape(sizes)
    grid = np.pad(grid, np.maximum(pairs, 0), constant_values=-1)
    grid = grid[tuple(slice(-min(a, 0), min(b, 0) or None) for a, b in pairs)]
    windows = np.lib.stride_tricks.sliding_window_view(grid, spans)
    windows = windows[tuple(slice(None, None, step) for step in (*stride, *dilation))]
    return windows.reshape(*windows.shape[: len(sizes)], -1)


def with_bias(y, bias):
    return y if bias is None else y + np.expand_dims(bias, tuple(range(1, y.ndim - 1)))


def grouped_filters(weight, groups):
    return weight.reshape(groups, len(weight) // groups, weight.shape[1], -1)


def correlated(x, weight, bias, stride, padding, dilation, groups):
    positions = window_positions(x.shape[2:], weight.shape[2:], stride, padding, dilation)
    flat = x.reshape(len(x), groups, weight.shape[1], np.prod(x.shape[2:]))
    patches = np.pad(flat, [(0, 0)] * 3 + [(0, 1)])[..., positions]
    y = np.einsum("ngc...t,goct->ngo...", patches, grouped_filters(weight, groups), optimize=True)
    return with_bias(y.reshape(len(x), len(weight), *y.shape[3:]), bias)


def spread(y, weight, bias, stride, padding, dilation, groups, sizes):
    positions = window_positions(sizes, weight.shape[2:], stride, padding, dilation)
    y = y.reshape(len(y), groups, len(weight) // groups, *y.shape[2:])
    patches = np.einsum("ngo...,goct->ngc...t", y, grouped_filters(weight, groups), optimize=True)
    flat = np.zeros((*patches.shape[:3], np.prod(sizes) + 1))
    np.add.at(flat, (..., positions), patches)
    return with_bias(flat[..., :-1].reshape(len(y), groups * weight.shape[1], *sizes), bias)
