"""Matrix products, and the layers that are built on them."""

import numpy as np

from .drawing import FLOATS, NUMBERS, Case, family


@family(9, 21)
def product(draw):
    m, n, k = draw.shape(3, 3)
    if draw.flag():
        dtype, batch = draw.choice(NUMBERS), draw.numbers(draw.randint(0, 2), 1, 3)
        left, right = [*draw.broadcastable(batch), m, k], [*draw.broadcastable(batch), k, n]
        shapes = [draw.choice([left, left, [k or 1]]), draw.choice([right, right, [k or 1]])] if k else [left, right]
        return Case("MatMul", [draw.small(shape, dtype) for shape in shapes])
    dtype, flips = draw.choice(FLOATS), draw.numbers(2, 0, 1)
    shapes = [[k, m] if flips[0] else [m, k], [n, k] if flips[1] else [k, n], draw.broadcastable([m, n])]
    scales = {"alpha": draw.choice([1.0, 0.5]), "beta": draw.choice([1.0, -2.0]) if k else 1.0}
    operands = [draw.small(shape, dtype) for shape in shapes[: 3 - draw.flag() * (draw.opset > 10)]]
    return Case("Gemm", operands, {"transA": flips[0], "transB": flips[1]} | scales)


@family(12)
def einsum(draw):
    dims = {letter: draw.randint(1, 4) for letter in "abcde"}
    terms = ["".join(draw.sample(list(dims), draw.randint(1, 3))) for _ in range(draw.randint(1, 3))]
    terms[0] += terms[0][0] * (draw.random() < 0.2)
    used = sorted(set("".join(terms)))
    batch = draw.numbers(draw.randint(0, 2), 2, 3)
    prefix = "..." if batch else ""
    result = draw.choice(["", f"->{prefix}" + "".join(draw.sample(used, draw.randint(0, len(used))))])
    dtype = draw.choice(["float32", "float64", "int32", "int64"])
    operands = [draw.small(batch + [dims[letter] for letter in term], dtype) for term in terms]
    return Case("Einsum", operands, {"equation": ", ".join(prefix + term for term in terms) + result})


@family(7, 22)
def recurrent(draw):
    op, gates = draw.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    steps, batch, features, size = draw.numbers(4, 1, 5)
    direction = draw.choice(["forward", "reverse", "bidirectional"])
    count = 2 if direction == "bidirectional" else 1
    attributes = {"hidden_size": size, "direction": direction}
    attributes |= {"clip": 0.8} if draw.random() < 0.3 else {}
    attributes |= {"GRU": {"linear_before_reset": draw.flag()}, "LSTM": {"input_forget": draw.flag()}}.get(op, {})
    if draw.random() < 0.3:
        attributes["activations"] = draw.choices(["Relu", "Tanh", "Sigmoid"], k=max(gates - 1, 1) * count)

    def weights(*shape):
        return draw.array(shape, low=-0.5, high=0.5)

    optional = [weights(count, 2 * gates * size), draw.array([batch], "int32", 0, steps), weights(count, batch, size)]
    optional += [weights(count, batch, size), weights(count, 3 * size)] * (op == "LSTM")
    operands = [weights(steps, batch, features), weights(count, gates * size, features)]
    operands += [weights(count, gates * size, size), *(draw.choice([None, operand]) for operand in optional)]
    return Case(op, operands, attributes, 3 if op == "LSTM" else 2)


@family(23, 24, 25)
def attention(draw):
    batch, key_heads, group, queries, keys, past = draw.numbers(6, 1, 3)
    heads, size, flat = key_heads * group, 2 * draw.randint(1, 4), draw.flag()

    def operand(count, length, width=size):
        return draw.array([batch, length, count * width] if flat else [batch, count, length, width], low=-1, high=1)

    if draw.random() < 0.3:
        rotated = draw.choice([size, 2])
        ids = draw.choice([None, draw.array([batch, queries], "int64", 0, 8)])
        caches = [draw.array([batch, queries, rotated // 2] if ids is None else [9, rotated // 2]) for _ in range(2)]
        attributes = {"interleaved": draw.flag(), "rotary_embedding_dim": rotated, "num_heads": heads}
        return Case("RotaryEmbedding", [operand(heads, queries), *caches, ids], attributes)
    past *= draw.flag()
    # After a past, ONNX Runtime lets a lone query see every key, even when it is causal.
    attributes = {"is_causal": draw.flag() * (queries > 1 or keys == 1 or not past)}
    attributes |= draw.choice([{}, {"scale": 0.3}]) | draw.choice([{}, {"softcap": 0.5}])
    attributes |= {"q_num_heads": heads, "kv_num_heads": key_heads} if flat else {}
    if draw.opset >= 25:
        attributes["left_window_size"] = draw.randint(-1, 2)
        attributes |= {} if attributes["is_causal"] else {"right_window_size": draw.randint(-1, 2)}
    mask = draw.array([*draw.broadcastable([batch, heads]), queries, past + keys], draw.choice(["float32", "bool"]))
    if mask.dtype != bool:
        mask[mask < -1] = -np.inf
    operands = [
        operand(heads, queries),
        operand(key_heads, keys),
        operand(key_heads, keys, 3),
        draw.choice([None, mask]),
    ]
    if past:
        operands += [draw.array([batch, key_heads, past, width]) for width in (size, 3)]
        attributes["qk_matmul_output_mode"] = draw.choice([0, 1, 3])
    elif draw.opset >= 24 and draw.flag():
        operands += [None, None, draw.array([batch], "int64", 0, keys)]
    return Case("Attention", operands, attributes, 4 if past else 1)
