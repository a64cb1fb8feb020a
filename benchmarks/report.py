"""Timing, and one line of output for each figure."""

import time


def seconds_each(work, inputs):
    began = time.perf_counter()
    for value in inputs:
        work(value)
    return (time.perf_counter() - began) / len(inputs)


def timed(work):
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def duration(seconds):
    for unit, scale in (("s", 1), ("ms", 1e3), ("µs", 1e6)):
        if seconds * scale >= 1 or unit == "µs":
            return f"{seconds * scale:.{0 if seconds * scale >= 100 else 1}f} {unit}"
    return None


def figure(label, text, met=None):
    verdict = "" if met is None else "  [met]" if met else "  [MISSED]"
    print(f"{label:<52} {text}{verdict}", flush=True)


def speedup(label, ours, peer, theirs, target=None):
    """Compare two times. `target` is the least ratio that counts as met."""
    text = f"{duration(ours)} against {duration(theirs)} for {peer}: {theirs / ours:,.2f}×"
    figure(
        label,
        f"{text} (target {target:,}×)" if target else text,
        target and theirs / ours >= target,
    )
