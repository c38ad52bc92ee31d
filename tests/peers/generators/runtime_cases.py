"""ONNX Runtime's own operators: a case for each attribute and optional operand that changes the result."""

from dataclasses import dataclass, field, replace

import ml_dtypes
import numpy as np

rng = np.random.default_rng(0)
BATCH, LENGTH, PAST, HEADS, SIZE = 2, 3, 4, 4, 16
WIDTH = HEADS * SIZE
IN_DEFAULT_DOMAIN = {"LayerNormalization", "SimplifiedLayerNormalization"}


@dataclass
class Case:
    op: str
    label: str
    inputs: list
    attributes: dict = field(default_factory=dict)
    outputs: tuple = (0,)  # the indices of those that the node has
    tolerance: float | None = None  # in place of the type's, of the largest magnitude
    referee_inputs: list | None = None  # that mean the same, for a form that the CPU provider lacks


def case(op, label, *inputs, outputs=(0,), tolerance=None, **attributes):
    return Case(op, label, list(inputs), attributes, outputs, tolerance)


def normal(*shape):
    return rng.standard_normal(shape).astype(np.float32)


def scales(*shape):
    return np.asarray(rng.uniform(0.01, 0.05, shape), np.float32)


def levels(*shape, dtype=np.uint8):
    limits = ml_dtypes.iinfo(dtype)
    return np.asarray(rng.integers(limits.min, limits.max, shape, endpoint=True)).astype(dtype)


def weights(*shape):
    """Of 7 bits, since some processors saturate the sum of two larger products."""
    return np.asarray(levels(*shape, dtype=np.int8) // 2)


def ints(*items):
    return np.array(items, np.int32)


def in_half_precision(full):
    halves = [x.astype(np.float16) if x is not None and x.dtype == np.float32 else x for x in full.inputs]
    return replace(full, label=f"{full.label} in float16", inputs=halves)


def activations():
    x = 3 * normal(2, 3, 8)
    yield case("Gelu", "plain", x)
    yield case("BiasGelu", "plain", x, normal(8))
    yield case("FastGelu", "plain", x)
    yield case("FastGelu", "bias", x, normal(8))
    yield case("QuickGelu", "plain", x)
    yield case("QuickGelu", "alpha", x, alpha=1.0)


def fused_products():
    yield case("FusedMatMul", "alpha", normal(2, 3, 4), normal(4, 5), alpha=0.5)
    yield case("FusedMatMul", "transposed", normal(2, 4, 3), normal(2, 5, 4), transA=1, transB=1)
    yield case("FusedMatMul", "vectors", normal(4), normal(4), transA=1, transB=1)
    yield case("FusedMatMul", "empty", normal(0, 3, 4), normal(5, 4), transB=1)
    yield case("FusedMatMul", "batch of A", normal(3, 2, 6, 4), normal(2, 6, 4, 5), transBatchA=1)
    yield case("FusedMatMul", "batch of B", normal(2, 3, 4), normal(5, 2, 4), transBatchB=1, transB=1)
    gemm = normal(4, 3), normal(5, 4), normal(5)
    yield case("FusedGemm", "options", *gemm, transA=1, transB=1, alpha=0.5, beta=2.0, activation="Relu")
    for name, parameters in {
        "Tanh": {},
        "Sigmoid": {},
        "Softplus": {},
        "Softsign": {},
        "LeakyRelu": {"activation_alpha": 0.2},
        "Elu": {"activation_alpha": 0.7},
        "ThresholdedRelu": {"activation_alpha": 0.7},
        "Selu": {"activation_alpha": 1.5, "activation_gamma": 1.2},
        "HardSigmoid": {"activation_alpha": 0.3, "activation_beta": 0.4},
    }.items():
        yield case("FusedGemm", name, normal(3, 4), normal(4, 5), activation=name, **parameters)
    conv = normal(2, 4, 7, 7), normal(6, 4, 3, 3) / 4
    for name, parameters in {
        "Tanh": [],
        "Sigmoid": [],
        "LeakyRelu": [0.2],
        "Clip": [-0.5, 1.0],
        "HardSigmoid": [0.3, 0.4],
    }.items():
        yield case(
            "FusedConv", name, *conv, activation=name, **({"activation_params": parameters} if parameters else {})
        )
    yield case("FusedConv", "sum", *conv, normal(6), normal(2, 6, 5, 5), activation="Relu")
    yield case("FusedConv", "same", *conv, normal(6), activation="Relu", auto_pad="SAME_LOWER", strides=[2, 2])
    window = {"group": 2, "dilations": [2, 1], "pads": [1, 0, 2, 1], "kernel_shape": [3, 3]}
    yield case("FusedConv", "window", conv[0], normal(6, 2, 3, 3), activation="Relu", **window)


def normalizations():
    x, gamma = normal(2, 3, 8), normal(8)
    yield case("LayerNormalization", "plain", x, gamma, normal(8), epsilon=0.1, outputs=(0, 1, 2))
    yield case("LayerNormalization", "axis", x, normal(3, 8), axis=1)
    yield case("SimplifiedLayerNormalization", "plain", x, gamma, epsilon=0.1, stash_type=1)
    yield case("SimplifiedLayerNormalization", "axis", x, normal(3, 8), axis=1)
    yield case("SkipLayerNormalization", "plain", x, normal(2, 3, 8), gamma)
    yield case(
        "SkipLayerNormalization", "all", x, normal(3, 8), gamma, normal(8), normal(8), epsilon=0.1, outputs=(0, 3)
    )
    yield case("SkipSimplifiedLayerNormalization", "plain", x, normal(1, 3, 8), gamma)
    full = case(
        "SkipSimplifiedLayerNormalization", "all", x, normal(2, 3, 8), gamma, normal(8), epsilon=0.1, outputs=(0, 3)
    )
    yield from (full, in_half_precision(full))
    ids, segments, mask = ints([1, 5, 2], [0, 6, 6]), ints([0, 1, 1], [0, 0, 1]), ints([1, 1, 0], [1, 0, 1])
    tables, norm = (normal(7, 8), normal(5, 8)), (gamma, normal(8))
    embed = "EmbedLayerNormalization"
    yield case(embed, "plain", ids, None, *tables, None, *norm, outputs=(0, 1))
    yield case(embed, "all", ids, segments, *tables, normal(2, 8), *norm, mask, epsilon=0.1, outputs=(0, 1, 2))
    yield case(embed, "positions", ids, None, *tables, None, *norm, None, ints([4, 0, 2]), mask_index_type=0)


def padding_masks(keys):
    flags = rng.integers(0, 2, (BATCH, LENGTH, keys)).astype(np.int32)
    flags[..., 0] = 1
    return {"ends": ints(keys - 1, 1), "starts": ints(keys, 2, 1, 0), "flags": flags[:, 0], "flags by query": flags}


def attentions():
    given = normal(BATCH, LENGTH, 8), normal(8, 3 * WIDTH) / 3, normal(3 * WIDTH)
    past, total = normal(2, BATCH, HEADS, PAST, SIZE), PAST + LENGTH

    def attention(label, *rest, **options):
        return case("Attention", label, *given, *rest, num_heads=HEADS, **options)

    yield from (attention("plain"), attention("scale", scale=0.5), attention("causal", unidirectional=1))
    for label, mask in padding_masks(total).items():
        yield attention(label, mask, past, outputs=(0, 1))
    flags = padding_masks(total)["flags"]
    yield attention("one flag", ints([1], [1]))
    yield attention("mild mask", flags, past, mask_filter_value=-1.0, outputs=(0, 1))
    yield attention("causal with a past", flags, past, unidirectional=1, mask_filter_value=-1.0, outputs=(0, 1))
    yield attention("score bias", None, None, normal(1, HEADS, LENGTH, LENGTH))
    square = np.tril(np.ones((BATCH, 1, 9, 9), np.int32))
    rows = square[:, 0, PAST:total, :total]
    yield replace(attention("flags by position", square, past, outputs=(0, 1)), referee_inputs=[*given, rows, past])
    yield case("Attention", "sizes", given[0], normal(8, 24), normal(24), num_heads=2, qkv_hidden_sizes=[6, 6, 12])

    product = levels(BATCH, LENGTH, 8), weights(8, 3 * WIDTH), normal(3 * WIDTH), scales() / 4
    yield case("QAttention", "plain", *product, scales() / 4, num_heads=HEADS)
    by_column = scales(3 * WIDTH) / 4, flags, levels(), weights(3 * WIDTH) // 8, past
    yield case("QAttention", "all", *product, *by_column, num_heads=HEADS, unidirectional=1, scale=0.1, outputs=(0, 1))


def multi_head_attentions():
    query, key, value = normal(BATCH, LENGTH, WIDTH), normal(BATCH, 5, WIDTH), normal(BATCH, 5, WIDTH)
    past = normal(BATCH, HEADS, PAST, SIZE), normal(BATCH, HEADS, PAST, SIZE)
    own = query, key[:, :LENGTH], value[:, :LENGTH]

    def attention(label, *inputs, **options):
        return case("MultiHeadAttention", label, *inputs, num_heads=HEADS, **options)

    yield attention("scale", query, key, value, scale=0.5)
    yield attention("narrow values", query, key, normal(BATCH, 5, 8), normal(2 * WIDTH + 8))
    for label, mask in (padding_masks(5) | {"starts": ints(2, 3, 0, 3, 6, 0, 5, 10)}).items():
        yield attention(label, query, key, value, None, mask)
    yield attention("mild mask", query, key, value, None, ints(2, 3), mask_filter_value=-1.0)
    yield attention("score bias", query, key, value, None, None, normal(BATCH, 1, LENGTH, 5))
    yield attention("causal", *own, unidirectional=1, outputs=(0, 1, 2))
    yield attention("causal across", query, key, value, unidirectional=1)
    yield attention("one causal query", query[:, :1], key, value, unidirectional=1)
    yield attention("past", *own, normal(3 * WIDTH), None, None, *past, unidirectional=1, outputs=(0, 1, 2))
    yield attention("keys as heads", query, *past, normal(3 * WIDTH))


def rotary_embeddings():
    positions = np.array([[0, 4, 2], [7, 8, 9]])
    tokens, heads = normal(BATCH, LENGTH, WIDTH), normal(BATCH, HEADS, LENGTH, SIZE)
    angles, fewer = (normal(10, 8), normal(10, 8)), (normal(10, 4), normal(10, 4))
    for label, x in {"tokens": tokens, "heads": heads}.items():
        yield case("RotaryEmbedding", label, x, positions, *angles)
        yield case("RotaryEmbedding", f"{label} from an offset", x, np.array([5]), *angles, interleaved=1)
        yield case("RotaryEmbedding", f"part of {label}", x, positions, *fewer, rotary_embedding_dim=8, num_heads=HEADS)
    yield case("RotaryEmbedding", "wide table", tokens, positions, *angles, rotary_embedding_dim=8, num_heads=HEADS)


def group_query_attentions():
    def step(label, lengths, count=1, room=PAST, extras=(), packed=False, added=None, size=SIZE, **options):
        """Each sample has one of `lengths` in all, of which `count` are new."""
        batch = len(lengths)
        new = [
            normal(batch, count, HEADS * size),
            *(normal(batch, count if added is None else added, 2 * size) for _ in "kv"),
        ]
        new = [np.concatenate(new, axis=2), None, None] if packed else new
        past = [None if room is None else normal(batch, 2, room, size) for _ in "kv"]
        inputs = *new, *past, ints(*lengths) - 1, np.array(max(lengths), np.int32), *extras
        return case(
            "GroupQueryAttention", label, *inputs, num_heads=HEADS, kv_num_heads=2, outputs=(0, 1, 2), **options
        )

    angles = normal(16, 8), normal(16, 8)
    yield step("no past", [3, 3], 3, room=None)
    yield step("empty past", [3, 3], 3, room=0, scale=0.5)
    yield step("padded prompt", [2, 4], 4, room=0, extras=angles, do_rotary=1)
    yield step("prompt in a buffer", [3, 3], 3, room=8)
    yield step("unequal lengths", [5, 2])
    yield step("token in a buffer", [5, 2], room=8)
    yield step("second prompt", [7], 3, extras=angles, do_rotary=1)
    yield step("no new keys", [4, 4], added=0, extras=angles, do_rotary=1)
    full = step("packed and rotated", [5, 3], packed=True, extras=angles, do_rotary=1)
    yield from (full, in_half_precision(full))
    yield step("interleaved", [5, 3], extras=angles, do_rotary=1, rotary_interleaved=1)
    yield step("partly rotated", [5, 3], size=32, extras=angles, do_rotary=1)
    yield step("positions", [5, 3], extras=(*angles, np.array([[9], [1]])), do_rotary=1)
    yield step("positions of a prompt", [2, 2], 2, 0, extras=(*angles, np.array([[3, 9], [5, 1]])), do_rotary=1)
    yield step("window", [7], 3, local_window_size=2)
    yield step("padding beyond the window", [2, 5], 5, room=0, local_window_size=2)
    yield step("softcap", [7], 3, softcap=0.5)
    yield step("capped score bias", [7], 3, room=9, extras=(None, None, None, normal(1, HEADS, 3, 7)), softcap=0.5)
    yield step("smooth", [5, 3], smooth_softmax=1)
    yield step("sinks", [5, 3], extras=(None, None, None, None, normal(HEADS)))
    yield step("both ways", [7], 3, causal=0)


def packed_products():
    def product(label, bits=4, depth=80, columns=5, size=32, zeros=None, rest=(), rows=(2, 3), **options):
        blocks = -(-depth // size)
        zeros = {
            None: None,
            "packed": levels(columns, -(-blocks * bits // 8)),
            "floats": 8 + normal(columns, blocks),
        }[zeros]
        packed = levels(columns, blocks, size * bits // 8), scales(columns, blocks), zeros
        attributes = {"K": depth, "N": columns, "bits": bits, "block_size": size}
        return case("MatMulNBits", label, normal(*rows, depth), *packed, *rest, **attributes, **options)

    for bits in (2, 4, 8):
        yield product(f"{bits} bits", bits)
        yield product(f"{bits} bits with zero points", bits, zeros="packed")
    yield product("float zero points", zeros="floats")
    yield product("groups", zeros="floats", rest=[rng.integers(0, 3, 80).astype(np.int32)])
    full = product("bias", size=16, rest=[None, normal(5)], accuracy_level=1)
    yield from (full, in_half_precision(full))
    yield product("vector", rows=())
    yield product("empty", rows=(0, 3))
    yield product("several tiles", depth=2048, columns=1100, size=128, rest=[None, normal(1100)])
    yield product("8-bit activations", depth=96, accuracy_level=4)
    yield product("8-bit activations and weights", 8, zeros="packed", accuracy_level=4)
    yield product("no 8-bit kernel", zeros="floats", accuracy_level=4)


def packed_lookups():
    gather, indices = "GatherBlockQuantized", np.array([[0, -1], [2, 1]])
    for bits in (2, 4, 8):
        table = levels(5, 48 * bits // 8), indices, scales(5, 3)
        yield case(gather, f"{bits} bits in bytes", *table, bits=bits, block_size=16)
        yield case(
            gather, f"{bits} bits with zero points", *table, levels(5, -(-3 * bits // 8)), bits=bits, block_size=16
        )
    yield case(gather, "out of range", levels(5, 64), ints(5, -6, -5), scales(5, 1))
    for dtype in (ml_dtypes.int4, ml_dtypes.uint4):
        table = levels(5, 37, dtype=dtype), indices, scales(5, 3)
        yield from (full := case(gather, dtype.__name__, *table, block_size=16), in_half_precision(full))
        table = levels(20, 3, 3, dtype=dtype), indices, scales(2, 3, 3), levels(2, 3, 3, dtype=dtype)
        yield case(gather, f"axes of {dtype.__name__}", *table, block_size=16, gather_axis=1, quantize_axis=0)


def qlinear_operators():
    for dtype in (np.uint8, np.int8):
        name, middle = dtype.__name__, np.array(120 if dtype == np.uint8 else -8, dtype)
        x, other = ([levels(2, 3, 6, 5, dtype=dtype), scales(), middle] for _ in range(2))
        y, fine = [scales() * 2, middle], [np.array(1 / 256, np.float32), np.array(np.iinfo(dtype).min, dtype)]
        yield case("QLinearAdd", name, *x, levels(5, dtype=dtype), scales(), middle, *y)
        yield case("QLinearLeakyRelu", f"{name} without zero points", *x[:2], None, y[0], None)
        yield case("QLinearMul", name, *x, *other, *y)
        yield case("QLinearSigmoid", name, *x, *fine)
        yield case("QLinearLeakyRelu", name, *x, *y, alpha=0.3)
        yield case("QLinearSoftmax", name, *x, *fine, axis=2, opset=13)
        yield case("QLinearSoftmax", f"{name} over the rest", *x, *fine, axis=2, opset=11)
        yield case("QLinearWhere", name, normal(6, 5) > 0, *x, *other, *y)
        yield case("QLinearConcat", name, *y, *x, *other, axis=1)
        for last in (0, 1):
            order = {"channels_last": last}
            yield case("QLinearGlobalAveragePool", f"{name} {last=}", *x, *y, **order)
            window = {"kernel_shape": [3, 2], "strides": [1, 2], "pads": [1, 0, 1, 0], "count_include_pad": last}
            yield case("QLinearAveragePool", f"{name} {last=}", *x, *y, ceil_mode=1 - last, **window, **order)
            filters = weights(4, 5 if last else 3, 2, 2), scales(4) / 8, np.zeros(4, np.int8)
            yield case(
                "QLinearConv", f"{name} {last=}", *x, *filters, *y, ints(9, -90, 0, 7), kernel_shape=[2, 2], **order
            )
    image = levels(1, 2, 6, 7), scales(), levels(), np.array(0.05, np.float32), np.array(128, np.uint8)
    overhanging = {"kernel_shape": [3, 2], "strides": [2, 3], "ceil_mode": 1, "count_include_pad": 1}
    yield case("QLinearAveragePool", "overhang", *image, **overhanging)
    yield case("QLinearAveragePool", "overhang of the padding", *image, pads=[1, 1, 1, 1], **overhanging)
    yield case("QLinearAveragePool", "overhang without padding", *image, auto_pad="VALID", **overhanging)
    zeros = levels(3, dtype=np.int16) // 4
    yield case("QuantizeLinear", "int16", normal(2, 3), scales(3), zeros)
    yield case("DequantizeLinear", "int16", levels(3, 2, dtype=np.int16), scales(3), zeros, axis=0)


def quantized_products():
    a, b = (levels(3, 8), scales(), levels()), (weights(8, 5), scales(), weights() // 8)
    by_column, bias = (scales(5), weights(5) // 8), ints(900, -700, 0, 50, 3000)
    yield case("QGemm", "floats", *a, *b, alpha=0.5)
    transposed = a[0].T, *a[1:], b[0].T, *by_column
    yield case("QGemm", "levels", *transposed, bias, scales() * 8, np.array(128, np.uint8), transA=1, transB=1)
    yield case("MatMulIntegerToFloat", "plain", a[0], b[0], a[1], b[1])
    yield case("MatMulIntegerToFloat", "all", a[0], b[0], a[1], by_column[0], a[2], by_column[1], normal(5))
    yield case("DynamicQuantizeMatMul", "plain", normal(2, 3, 8), *b[:2])
    yield case("DynamicQuantizeMatMul", "all", normal(2, 3, 8), b[0], *by_column, normal(5))

    def lstm(label, steps, each, state=(None,) * 5, **options):
        count = each[0]
        quantized = [part for _ in "wr" for part in (scales(*each) / 4, np.zeros(each, np.int8))]
        inputs = normal(steps, 2, 6), weights(count, 6, 12), weights(count, 3, 12), *state, *quantized
        return case("DynamicQuantizeLSTM", label, *inputs, hidden_size=3, outputs=(0, 1, 2), **options)

    yield lstm("one step", 1, (1,), clip=0.5)
    yield lstm("backwards", 4, (1,), direction="reverse", input_forget=1, tolerance=0.01)
    state = normal(2, 24), ints(4, 2), normal(2, 2, 3) / 3, normal(2, 2, 3), normal(2, 9)
    yield lstm("all", 4, (2, 12), state, direction="bidirectional", tolerance=0.01)


def extremes():
    large, ones = np.array([[[60000, 1, 2, -3]]], np.float16), np.ones(4, np.float16)
    yield case("SkipLayerNormalization", "a sum beyond float16", large, large, ones, ones, ones)
    yield case("SkipSimplifiedLayerNormalization", "a sum beyond float16", large, large, ones)
    tables = large[0], large[0], None
    yield case("EmbedLayerNormalization", "a sum beyond float16", ints([0]), None, *tables, ones, ones, outputs=(0, 1))

    def hiding(label, length, lowest, **options):
        """The bias hides the first two keys from the first head."""
        bias = normal(1, 2, length, length)
        bias[:, 0, :, :2] = lowest
        tokens = normal(1, length, 16), normal(1, length, 8), normal(1, length, 8)
        inputs = *tokens, None, None, ints(length - 1), np.array(length, np.int32), None, None, None, bias
        return case("GroupQueryAttention", label, *inputs, num_heads=2, kv_num_heads=1, outputs=(0, 1, 2), **options)

    lowest = np.finfo(np.float32).min
    yield hiding("lowest bias", 3, lowest)
    yield hiding("infinite bias", 3, -np.inf)
    yield hiding("lowest bias with a cap", 3, lowest, softcap=2.0)
    yield hiding("lowest bias both ways", 2, lowest, causal=0)
    yield hiding("lowest bias of one token", 1, lowest)

    for label, (left, right, scale) in {
        "vectors": ((8,), (8,), (1,)),
        "vector and matrix": ((8,), (8, 5), (1, 5)),
        "scale of more axes": ((3, 8), (8, 5), (1, 1, 5)),
        "scale by matrix": ((2, 3, 8), (2, 8, 5), (2, 1, 5)),
    }.items():
        yield case("DynamicQuantizeMatMul", label, normal(*left), weights(*right), scales(*scale))
        yield case("MatMulIntegerToFloat", label, levels(*left), weights(*right), scales(1), scales(*scale))


FAMILIES = (
    activations,
    fused_products,
    normalizations,
    attentions,
    multi_head_attentions,
    rotary_embeddings,
    group_query_attentions,
    packed_products,
    packed_lookups,
    qlinear_operators,
    quantized_products,
    extremes,
)
CASES = {f"{each.op}: {each.label}": each for family in FAMILIES for each in family()}
