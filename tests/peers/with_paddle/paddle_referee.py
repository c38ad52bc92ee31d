"""Holds refold against Paddle's predictor, on each model in a folder of model folders.

    python paddle_referee.py FOLDER [--refold build/refold] [--only NAME...] [--time]

A program without parameters gets seeded ones. A model's folder may hold `inputs*.npz` files to run it on; otherwise it
runs on seeded inputs of two sizes. Prints a line for each model, and exits with 1 if any check failed.
"""

import argparse
import json
import multiprocessing
import os
import shutil
import struct
import subprocess
import sys
import tempfile
import time
import zlib  # noqa: F401  Paddle 2 crashes unless the system's zlib is loaded before its own.
from pathlib import Path

import numpy as np
import paddle
from paddle import inference
from paddle.base.proto import framework_pb2

DTYPES = {0: "bool", 2: "int32", 3: "int64", 4: "float16", 5: "float32", 6: "float64", 20: "uint8", 21: "int8"}
PIR_DTYPES = {"bool": 0, "i32": 2, "i64": 3, "f16": 4, "f32": 5, "f64": 6, "ui8": 20, "i8": 21}
DENSE_TENSOR = 7
PATIENCE_SECONDS = int(os.environ.get("PADDLE_PATIENCE", "120"))


class Mismatch(Exception):
    pass


class PaddleFailed(Exception):
    pass


def isolated(function, *arguments):
    """Calls `function` in a child process, since Paddle aborts or hangs on some models."""

    def child(sender):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.dup2(1, 2)
        try:
            sender.send(function(*arguments))
        except Exception as error:
            lines = [line for line in str(error).splitlines() if "Error" in line or line.startswith("(")]
            sender.send(PaddleFailed((lines or [repr(error)])[-1].strip()[:300]))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=child, args=(sender,))
    process.start()
    sender.close()
    try:
        result = receiver.recv() if receiver.poll(PATIENCE_SECONDS) else PaddleFailed("Paddle hangs")
    except EOFError:
        result = PaddleFailed("Paddle crashed")
    process.kill()
    process.join()
    if isinstance(result, PaddleFailed):
        raise result
    return result


class Model:
    """The files of a model, and what its program declares: lists of (name, type code, dims)."""

    def __init__(self, folder):
        self.folder = folder
        [self.program] = [p for p in folder.iterdir() if p.suffix in (".pdmodel", ".json") or p.name == "__model__"]
        self.is_per_variable = self.program.name == "__model__"
        self.parameter_file = self.program.with_suffix(".pdiparams")
        self.inputs, self.parameters, self.variances = [], [], set()
        (self.read_pir if self.program.suffix == ".json" else self.read_program_desc)()

    def read_pir(self):
        names = {}
        for op in json.loads(self.program.read_text())["program"]["regions"][0]["blocks"][0]["ops"]:
            if op["#"] == "p" and op["OA"][0]:
                names[op["O"]["%"]] = op["A"][3]
                self.parameters.append((op["A"][3], *self.pir_type(op["O"])))
            elif op["#"] == "1.data":
                name = next(attribute["AT"]["D"] for attribute in op["A"] if attribute["N"] == "name")
                self.inputs.append((name, *self.pir_type(op["O"][0])))
            elif op["#"].startswith("1.batch_norm"):
                self.variances.add(names.get(op["I"][2]["%"]))

    @staticmethod
    def pir_type(result):
        element, dims = result["TT"]["D"][:2]
        return PIR_DTYPES[element["#"].removeprefix("0.t_")], dims

    def read_program_desc(self):
        block = framework_pb2.ProgramDesc.FromString(self.program.read_bytes()).blocks[0]
        fed = [op.outputs[0].arguments[0] for op in block.ops if op.type == "feed"]
        self.variances = {slot.arguments[0] for op in block.ops for slot in op.inputs if slot.parameter == "Variance"}
        for variable in block.vars:
            if variable.type.type == DENSE_TENSOR:
                tensor = variable.type.ListFields()[-1][1].tensor
                if variable.persistable or variable.name in fed:
                    listed = self.parameters if variable.persistable else self.inputs
                    listed.append((variable.name, tensor.data_type, list(tensor.dims)))

    def lacks_parameters(self):
        return self.parameters and not self.parameter_file.exists() and len(list(self.folder.glob("*.w_0"))) == 0

    def seed_parameters(self):
        """Weights that keep a signal's scale through many layers."""
        random = np.random.default_rng(0)
        for name, code, dims in sorted(self.parameters):
            if name in self.variances or (len(dims) <= 1 and ".w_0" in name) or name.endswith("_scale"):
                values = random.uniform(0.8, 1.2, dims)
            elif len(dims) <= 1:
                values = random.uniform(-0.2, 0.2, dims)
            else:
                values = random.normal(0, (np.prod(dims[1:]) if len(dims) > 2 else dims[0]) ** -0.5, dims)
            description = framework_pb2.VarType.TensorDesc(data_type=code, dims=dims).SerializeToString()
            with open(self.folder / name if self.is_per_variable else self.parameter_file, "ab") as file:
                file.write(struct.pack("<IQIi", 0, 0, 0, len(description)) + description)
                file.write(np.asarray(values).astype(DTYPES[code]).tobytes())

    def feeds(self):
        given = sorted(self.folder.glob("inputs*.npz"))
        return [dict(np.load(path)) for path in given] or [self.seeded_feed(1, 64, 5), self.seeded_feed(2, 96, 7)]

    def seeded_feed(self, batch, side, length):
        random = np.random.default_rng(batch)
        feed = {}
        for name, code, dims in self.inputs:
            shape = [
                d if d >= 0 else batch if i == 0 else side if len(dims) == 4 else length for i, d in enumerate(dims)
            ]
            is_float = DTYPES[code].startswith("float")
            values = random.normal(0, 1, shape) if is_float else random.integers(0, 2, shape)
            if not is_float and "length" in name:
                values = length - np.arange(batch)
            feed[name] = np.asarray(values).astype(DTYPES[code])
        return feed

    def predictor(self, level):
        if self.is_per_variable:
            config = inference.Config(str(self.folder))
        else:
            has_file = self.parameters or paddle.__version__ >= "3"  # Paddle 2 cannot load an empty one
            config = inference.Config(str(self.program), str(self.parameter_file) if has_file else "")
        config.switch_ir_optim(level != "plain")
        if level != "oneDNN":
            config.disable_mkldnn()
        config.disable_glog_info()
        return inference.create_predictor(config)


def run(predictor, feed):
    for name in predictor.get_input_names():
        handle = predictor.get_input_handle(name)
        handle.reshape(feed[name].shape)
        handle.copy_from_cpu(feed[name])
    predictor.run()
    return {name: predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()}


def predict(model, feeds, level):
    predictor = model.predictor(level)
    return [run(predictor, feed) for feed in feeds]


def call_as_layer(model, feed):
    names = model.predictor("plain").get_input_names()
    if model.program.suffix != ".json" and paddle.__version__ >= "3":
        paddle.enable_static()
        paddle.pir_utils.OldIrGuard().__enter__()
        paddle.disable_static()
    layer = paddle.jit.load(str(model.program.with_suffix("")))
    layer.eval()
    outputs = layer(*[paddle.to_tensor(feed[name]) for name in names])
    return dict(enumerate(output.numpy() for output in (outputs if isinstance(outputs, list | tuple) else [outputs])))


def time_ratio(original, result, feed, level):
    """The result's best time over the original's, taken in turns."""
    predictors = [original.predictor(level), result.predictor(level)]
    best, deadline, rounds = [np.inf, np.inf], time.monotonic() + 2, 0
    while rounds < 10 or time.monotonic() < deadline:
        for i, predictor in enumerate(predictors):
            start = time.process_time()
            run(predictor, feed)
            best[i] = min(best[i], time.process_time() - start)
        rounds += 1
    return best[1] / best[0]


def compare(what, expected, actual):
    if list(expected) != list(actual):
        raise Mismatch(f"{what}: outputs {list(actual)}, not {list(expected)}")
    for name, want in expected.items():
        got = actual[name]
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            raise Mismatch(f"{what}: {name} is {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}")
        if want.dtype.kind == "f":
            scale = np.abs(want[np.isfinite(want)]).max(initial=0)
            agrees = np.allclose(got, want, rtol=0, atol=max(1e-3, 4 * np.finfo(want.dtype).eps) * scale)
        else:
            agrees = np.array_equal(got, want)
        if not agrees:
            raise Mismatch(f"{what}: {name} differs by {np.abs(got.astype(float) - want).max():.3g}")


def agrees_by_default(model, feeds, expected):
    """Raises unless the predictor, with no setting changed, gives the expected outputs."""
    for want, got in zip(expected, isolated(predict, model, feeds, "oneDNN"), strict=True):
        compare("default predictor", want, got)


class Referee:
    def __init__(self, options, scratch):
        self.options, self.scratch = options, scratch

    def refold(self, *arguments):
        command = [self.options.refold, *map(str, arguments), "--json"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise Mismatch(f"refold {arguments[0]} exits with {done.returncode}: {done.stderr.strip()[-400:]}")
        return json.loads(done.stdout)

    def input_options(self, feed):
        options = []
        for i, (name, values) in enumerate(feed.items()):
            np.save(self.scratch / f"{i}.npy", values)
            options += ["--input", f"{name}={self.scratch}/{i}.npy"]
        return options

    def refold_run(self, model, feed):
        options = ["--device", self.options.device, "--output-dir", self.scratch / "outputs", *self.input_options(feed)]
        return {out["name"]: np.load(out["file"]) for out in self.refold("run", model.program, *options)["outputs"]}

    def check_round_trip(self, model):
        self.refold("optimize", model.folder, self.scratch / "copy", "--rules", "none", "--no-verify")
        for path in model.folder.iterdir():
            if path.suffix != ".npz" and path.read_bytes() != (self.scratch / "copy" / path.name).read_bytes():
                raise Mismatch(f"--rules none changes {path.name}")

    def check_level(self, original, result, feeds, level, notes):
        """Whether Paddle runs the original at this level of its own optimizations."""
        try:
            expected = isolated(predict, original, feeds, level)
        except PaddleFailed as error:
            notes.append(f"Paddle refuses the original, {level}: {error}")
            return False
        for feed, want, got in zip(feeds, expected, isolated(predict, result, feeds, level), strict=True):
            compare(f"predictor, {level}", want, got)
            for model in (original, result) if level == "plain" else ():
                compare(f"refold run {model.folder.name}", want, self.refold_run(model, feed))
        if level != "plain" and self.options.time:
            notes.append(f"time {isolated(time_ratio, original, result, feeds[-1], level):.2f}")
        return True

    def check_layer(self, original, result, feed, notes):
        try:
            expected = isolated(call_as_layer, original, feed)
        except PaddleFailed:
            notes.append("no jit.load")
            return
        compare("paddle.jit.load", expected, isolated(call_as_layer, result, feed))

    def check(self, folder, notes):
        """Adds to `notes` as it goes, and raises at the first failure."""
        original = Model(shutil.copytree(folder, self.scratch / "original"))
        if not original.parameters and original.program.suffix == ".pdmodel":
            original.parameter_file.touch()
        self.check_round_trip(original)
        if original.lacks_parameters():
            original.seed_parameters()
        options = ["--no-verify"] if self.options.no_verify else ["--device", self.options.device]
        targets = {name: values for name, values in original.feeds()[0].items() if values.dtype == np.int32}
        options += self.input_options(targets)
        report = self.refold("optimize", original.folder, self.scratch / "result", *options)
        for counted in ("nodes", "views"):
            notes.append(f"{counted} {report['before'][counted]}>{report['after'][counted]}")
        notes.append(report["verification"]["status"])
        result, feeds = Model(self.scratch / "result"), original.feeds()
        self.check_level(original, result, feeds, "plain", notes)
        if folder.name in self.options.no_onednn or not self.check_level(original, result, feeds, "oneDNN", notes):
            self.check_level(original, result, feeds, "optimized", notes)
        if not self.options.no_layer:
            self.check_layer(original, result, feeds[0], notes)
        again = self.refold("optimize", result.folder, self.scratch / "again", "--no-verify")
        if again["rules"]:
            notes.append(f"optimizing again fires {again['rules']}")
        if again["after"]["operators"] != again["before"]["operators"]:
            raise Mismatch("optimizing again changes the operators")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--refold", default="build/refold")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--device", default="cpu", help="for refold to verify and run on")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave each model's files here")
    parser.add_argument("--time", action="store_true", help="print the result's time over the original's")
    parser.add_argument("--no-verify", action="store_true")
    parser.add_argument(
        "--no-onednn", nargs="+", default=[], metavar="NAME", help="use only the other optimizations for these"
    )
    parser.add_argument("--no-layer", action="store_true", help="leave out paddle.jit.load")
    options = parser.parse_args()
    failures = 0
    for folder in sorted(path for path in options.folder.iterdir() if path.is_dir() and path.name[0] != "."):
        if options.only and folder.name not in options.only:
            continue
        notes = []
        with tempfile.TemporaryDirectory() as scratch:
            try:
                Referee(options, Path(scratch)).check(folder, notes)
                verdict = "ok"
            except (Mismatch, PaddleFailed) as error:
                notes.append(str(error))
                verdict = "FAILED"
                failures += 1
            if options.keep:
                shutil.rmtree(options.keep / folder.name, ignore_errors=True)
                shutil.copytree(scratch, options.keep / folder.name)
        print(f"{folder.name}: {verdict}: {'; '.join(notes)}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
