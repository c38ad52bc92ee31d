"""What callers may rely on for ever. Lines may be added to the lists here, and none may change or go."""

import re
import subprocess

import pytest
from onnx_text import NEVER_RUNS, write_model

DECLARATIONS = """
const char *refold_version(void);
refold_context *refold_context_create(void);
void refold_context_free(refold_context *);
const char *refold_error(const refold_context *);
refold_status refold_set_option(refold_context *, const char *, const char *);
refold_status refold_set_input(refold_context *, const refold_tensor *);
void refold_reset_options(refold_context *);
void refold_set_progress(refold_context *, int (*)(void *, const char *, int64_t, int64_t), void *);
refold_status refold_load(refold_context *, const char *, refold_model **);
refold_status refold_load_memory(refold_context *, const void *, size_t, refold_model **);
void refold_model_free(refold_model *);
refold_status refold_save(refold_model *, const char *);
refold_status refold_save_memory(refold_model *, const void **, size_t *);
refold_status refold_optimize(refold_model *, const char *, refold_report **);
refold_status refold_verify(refold_model *, refold_model *, refold_report **);
refold_status refold_check(refold_model *, refold_report **);
refold_status refold_inspect(refold_model *, refold_report **);
refold_status refold_run(refold_model *, refold_report **);
refold_status refold_step(refold_model *, const refold_tensor *, size_t, const refold_tensor **, size_t *);
void refold_data_free(const void *);
refold_status refold_list_devices(refold_context *, refold_report **);
refold_status refold_list_rules(refold_context *, refold_report **);
const char *refold_report_render(refold_report *, refold_report_format);
const refold_tensor *refold_report_output(const refold_report *, size_t);
void refold_report_free(refold_report *);
"""
TENSOR = ["const char *name", "int dtype", "int rank", "const int64_t *dims", "const void *data"]
CONSTANTS = """
OK=0 DIFFERENT=1 UNVERIFIED=2 INVALID=3
ERROR_USAGE=-1 ERROR_MODEL=-2 ERROR_IO=-3 ERROR_MEMORY=-4 ERROR_UNSUPPORTED=-5 ERROR_DEVICE=-6 ERROR_CANCELLED=-7
FLOAT32=1 UINT8=2 INT8=3 UINT16=4 INT16=5 INT32=6 INT64=7 BOOL=9 FLOAT16=10 FLOAT64=11 UINT32=12 UINT64=13 BFLOAT16=16
TEXT=0 COLOR_TEXT=1 JSON=2
"""

INTERFACE = "input-shape dim keep-output cut-input rename freeze-initializers strict trust-dim-names"
EXECUTING = "input test-shape device threads"
OPTIONS = {
    "optimize": f"rules skip-rules exact growth-budget keep-node explain report no-verify {INTERFACE} {EXECUTING}"
    " opset max-rank dtype dynamic-batch fail-on",
    "verify": f"{INTERFACE} {EXECUTING} dtype dynamic-batch fail-on",
    "check": f"{INTERFACE} fail-on",
    "inspect": f"graph {INTERFACE}",
    "run": f"{EXECUTING} output-dir repeat profile trace",
    "devices": "",
    "rules": "",
}
RULES = """
absorb-into-reduction absorb-transposes avoid-runtime-faults collapse-layout compose-axes constant-bounds
constant-expand constant-target copy-to-view drop-expand drop-full-scatter drop-negation drop-neutral drop-no-op
drop-true-condition drop-unread drop-zero-addend drop-zero-state fold-constants fold-fill fold-shapes fuse-affine
fuse-attention fuse-gelu fuse-hard-swish fuse-input-bias fuse-input-scale fuse-normalization fuse-pad fuse-rotary
fuse-transpose gemm-to-matmul hoist-views inline-call inline-if inline-loop matmul-to-gemm merge-casts merge-clips
merge-concats merge-constants merge-gathers merge-nodes merge-reductions merge-scales merge-slices merge-transposes
merge-views pick-operand pick-with-gather rebuild-shapes refill replan-views reuse-shapes scatter-to-concat
sink-expand sink-views slices-to-split split-to-gathers unpack-sequence
"""


def fields(names, kind):
    return dict.fromkeys(names.split(), kind)


# An object with the key "*" has keys that come from the model or the rules.
MODEL = (
    fields("path format description", str) | fields("bytes nodes views shape_nodes", int) | {"operators": {"*": int}}
)
PLACEMENT = fields("device device_name", str) | fields("device_nodes fallback_nodes", int) | {"fallback_types": [str]}
VERIFICATION = {
    **fields("status reason", str),
    "difference": fields("detail value rule inputs device_name", str),
    "backends": [PLACEMENT | {"trials": int, "identical": bool, "compared_outputs": bool, "max_error": float}],
    **fields("changed_nodes changed_nodes_run changed_nodes_unreachable", int),
    **fields("sizes stand_ins notes", [str]),
}
VALUE = {"name": str, "dtype": str, "shape": [int | str]}
REPORTS = {
    "optimize": {
        **fields("before after", MODEL),
        **fields("exact saved", bool),
        "rules": {"*": int},
        "fitting": [str],
        "unconverted": [fields("node type reason", str)],
        "assumed_names": [str],
        "unused_files": [str],
        "verification": VERIFICATION,
        "remaining": [fields("node type reason", str)],
    },
    "verify": fields("first second", MODEL) | {"verification": VERIFICATION},
    "check": {
        "model": MODEL,
        **fields("views proved_views errors warnings", int),
        "findings": [fields("severity kind node type message fails_with", str) | {"count": int}],
    },
    "inspect": {"model": MODEL, "graph": str}
    | fields("inputs outputs", [VALUE | fields("sequence has_default", bool)]),
    "run": {
        **PLACEMENT,
        "inputs": [VALUE | {"seeded": bool}],
        "outputs": [VALUE | {"file": str}],
        **fields("first_ms median_ms min_ms", float),
        "profile": [{"type": str, "calls": int, "ms": float}],
    },
    "devices": {
        "devices": [fields("device name type platform driver", str) | fields("compute_units memory_bytes", int)]
    },
    "rules": {"rules": [{"name": str, "summary": str, "exact": bool}]},
}


def assert_conforms(value, form):
    if value is None:
        return
    if isinstance(form, list):
        assert isinstance(value, list)
        for item in value:
            assert_conforms(item, form[0])
    elif isinstance(form, dict):
        assert "*" in form or value.keys() == form.keys()
        for key, item in value.items():
            assert_conforms(item, form.get("*") or form[key])
    else:
        assert isinstance(value, form)


def names_in(form):
    if isinstance(form, list):
        return names_in(form[0])
    return set(form).union(*map(names_in, form.values())) - {"*"} if isinstance(form, dict) else set()


def test_the_library(root, build):
    """The compiler refuses a second declaration that differs from the header's."""
    source = ["#include <refold.h>", DECLARATIONS, f"struct tensor {{ {'; '.join(TENSOR)}; }};"]
    claims = ["sizeof(struct tensor) == sizeof(refold_tensor)"]
    for member in (re.split("[ *]", declaration)[-1] for declaration in TENSOR):
        claims.append(f"offsetof(struct tensor, {member}) == offsetof(refold_tensor, {member})")
    claims += [f"REFOLD_{constant.replace('=', ' == ')}" for constant in CONSTANTS.split()]
    source += [f'_Static_assert({claim}, "");' for claim in claims]
    compiler = ["cc", "-fsyntax-only", "-std=c11", "-pedantic-errors", "-I", root / "src/api", "-xc", "-"]
    subprocess.run(compiler, input="\n".join(source), text=True, check=True)

    symbols = subprocess.check_output(["nm", "--dynamic", "--defined-only", "--just-symbols", build / "librefold.so"])
    assert set(symbols.decode().split()) == set(re.findall(r"(refold_\w+)\(", DECLARATIONS))


def test_the_commands_and_their_options(refold, root):
    assert re.findall(r"^  (?!refold)([a-z]+)", refold("--help").stdout, re.M) == list(OPTIONS)
    for command, options in OPTIONS.items():
        listed = re.findall(r"^  --([a-z-]+)", refold(command, "--help").stdout, re.M)
        assert sorted(listed) == sorted([*options.split(), "json", "help"])
    documented = re.findall(r"^\| `--([a-z-]+)", (root / "docs/commands.md").read_text(), re.M)
    assert set(documented) | {"graph"} == set(" ".join(OPTIONS.values()).split())


def test_the_names_of_rules(refold):
    assert sorted(rule["name"] for rule in refold.json("rules")["rules"]) == RULES.split()


@pytest.mark.parametrize(
    "arguments",
    [
        "optimize models/encoder.onnx out.onnx --no-verify",
        "optimize models/encoder.onnx out.onnx --explain --device cpu",
        "verify models/encoder.onnx broken.onnx --device cpu",
        "check broken.onnx",
        "inspect models/encoder.onnx",
        "inspect models/encoder.onnx --graph",
        "run models/encoder.onnx",
        "run models/encoder.onnx --repeat 1 --profile --output-dir out",
        "devices",
        "rules",
    ],
)
def test_the_json_fields(refold, workspace, arguments):
    write_model(NEVER_RUNS, "broken.onnx")
    words = arguments.split()
    assert_conforms(refold.json(*words, status=int("broken.onnx" in words)), REPORTS[words[0]])


def test_the_json_of_an_error(refold):
    assert refold.json("inspect", status=2).keys() == {"error"}


def test_the_manual_has_every_json_field(root):
    documented = set(re.findall(r"`(\w+)(?:\[\])?`", (root / "docs/json.md").read_text()))
    assert names_in(REPORTS) <= documented
