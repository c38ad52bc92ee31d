"""Gives a model and arrays to `refold run`."""

import numpy as np
import onnx


def run_model(refold, folder, model, feed, *options):
    """Returns the output y, and how often each type of operator ran."""
    onnx.save(model, folder / "model.onnx")
    for name, array in feed.items():
        np.save(folder / f"{name}.npy", array)
    inputs = [f"--input={name}={folder / name}.npy" for name in feed]
    report = refold.json("run", folder / "model.onnx", *inputs, "--output-dir", folder, "--profile", *options)
    return np.load(folder / "y.npy"), {row["type"]: row["calls"] for row in report["profile"]}
