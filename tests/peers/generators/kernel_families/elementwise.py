"""Operators that treat each element alone."""

import numpy as np
from onnx import helper

from .drawing import ANY, FLOATS, INTEGERS, NUMBERS, UNSIGNED, Case, family


@family(10, 22)
def unary(draw):
    anywhere = "Abs Neg Sign Floor Ceil Exp Erf Sin Cos Tan Atan Sinh Cosh Tanh Asinh Relu Sigmoid Softplus Softsign"
    anywhere += " Reciprocal Sqrt Log Asin Acos Acosh Atanh IsNaN" + (" Round Mish HardSwish" * (draw.opset > 20))
    options = {name: {} for name in anywhere.split()} | {
        "HardSigmoid": {"alpha": 0.3, "beta": 0.4},
        "LeakyRelu": {"alpha": 0.2},
        "ThresholdedRelu": {"alpha": 0.5},
        "Elu": {"alpha": 1.5},
        "Selu": {"gamma": 2.0},
        "Shrink": {"lambd": 1.0, "bias": 0.5},
    }
    if draw.opset > 20:
        options |= {"Celu": {"alpha": 2.0}, "Gelu": {"approximate": draw.choice(["none", "tanh"])}}
    op = draw.choice(list(options))
    dtype = draw.choice(FLOATS + INTEGERS if op in ("Abs", "Neg", "Sign", "Relu") else FLOATS)
    return Case(op, [draw.array(draw.shape(), dtype)], draw.choice([{}, options[op]]))


@family(21)
def special_values(draw):
    def draw_values():
        values = [np.nan, np.inf, -np.inf, 0, 0.5, 1.5, 2.5, -2.5, 1e-30, 1e30]
        return np.array(draw.choices(values, k=19), dtype)

    dtype = draw.choice(["float32", "float64"])
    if draw.flag():
        op = draw.choice(["Add", "Sub", "Mul", "Div", "Min", "Max", "Equal", "Less", "GreaterOrEqual"])
        return Case(op, [draw_values(), draw_values()], exact=True)
    op = draw.choice(["Abs", "Neg", "Floor", "Ceil", "Round", "Sqrt", "IsNaN", "IsInf", "Clip", "Clip"])
    if op == "Clip":
        return Case(op, [draw_values(), *draw.sample([None, np.array(1, dtype)], 2)], exact=True)
    signs = {"detect_negative": draw.flag(), "detect_positive": draw.flag()} if op == "IsInf" else {}
    return Case(op, [draw_values()], signs, exact=True)


@family(9, 21)
def broadcasting(draw):
    shape = draw.shape()
    names = "Add Sub Mul Div Min Max Sum Mean Equal Less Greater And Or Xor Where PRelu Pow"
    op = draw.choice((names + " Mod Mod LessOrEqual BitShift BitwiseAnd BitwiseXor" * (draw.opset > 20)).split())
    dtype = draw.choice(NUMBERS + INTEGERS * (draw.opset > 20))
    dtype = {"And": "bool", "Or": "bool", "Xor": "bool", "BitShift": draw.choice(UNSIGNED)}.get(op, dtype)
    dtype = draw.choice(INTEGERS) if op.startswith("Bitwise") else dtype
    count = draw.randint(1, 4) if op in ("Min", "Max", "Sum", "Mean") else 2
    case = Case(
        op, [draw.array(draw.broadcastable(shape), dtype) for _ in range(count)], exact=count == 2 and op != "Pow"
    )
    second = case.inputs[-1].shape
    if op in ("Div", "Mod"):
        case.inputs[1] = np.where(np.isin(case.inputs[1], [0, -1]), 3, case.inputs[1]).astype(dtype)
    if op == "Mod" and (dtype in FLOATS or draw.flag()):
        case.attributes["fmod"] = 1
        case.inputs[0] = case.inputs[0] if dtype in FLOATS else draw.array(shape, dtype, -100, 100)
    if op == "BitShift":
        case.inputs[1] = draw.array(second, dtype, 0, 7)
        case.attributes["direction"] = draw.choice(["LEFT", "RIGHT"])
    if op == "Where":
        case.inputs.insert(0, draw.array(draw.broadcastable(shape), "bool"))
    if op == "PRelu":
        case.inputs[0] = draw.array(shape, dtype)
    if op == "Pow":
        exponent_type = draw.choice([dtype, "int64"]) if draw.opset > 20 else dtype
        case.inputs = [draw.array(shape, dtype, 1, 5), draw.array(second, exponent_type, -1, 4)]
    return case


@family(9, 21)
def cast(draw):
    source, target = draw.choice(ANY), draw.choice(ANY)
    bounds = ()
    if source in FLOATS and target in INTEGERS:  # a float that is out of range has no defined result
        bounds = (0 if target.startswith("u") else -100, 100)
    x = draw.array(draw.shape(), source, *bounds)
    if draw.opset > 20:
        return Case("CastLike", [x, np.zeros(1, target)], exact=True)
    return Case("Cast", [x], {"to": helper.np_dtype_to_tensor_dtype(np.dtype(target))}, exact=True)
