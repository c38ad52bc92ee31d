"""Usage: use_wheel.py MODELS [DEVICE...]

Optimizes an ONNX and a Paddle model with the installed package, which must verify them on just these devices.
"""

import sys
from pathlib import Path

import numpy as np
import refold


def main() -> None:
    models, devices = Path(sys.argv[1]), sys.argv[2:]
    for source in models / "cnn.onnx", models / "paddle_pir/model.json":
        report = refold.optimize(source, source.name)
        assert report.verification.status == "verified", report
        assert [backend.device for backend in report.verification.backends] == devices, report
        assert report.after.nodes < report.before.nodes, report
        print(f"{source.name}: {report.before.nodes} nodes became {report.after.nodes}, verified on", *devices)

    feeds = {"image": np.random.default_rng(0).standard_normal((1, 3, 64, 64), np.float32)}
    before, after = (refold.run(model, feeds)["scores"] for model in (models / "cnn.onnx", "cnn.onnx"))
    np.testing.assert_allclose(after, before, rtol=1e-3, atol=1e-5)


if __name__ == "__main__":
    main()
