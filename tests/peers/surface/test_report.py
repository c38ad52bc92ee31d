"""The HTML report, as a browser shows it."""

import json
import re
import shutil
import subprocess
from urllib.parse import unquote

import onnx
import pytest
from onnx_text import write_model

BROWSER = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not BROWSER, reason="Chromium is not installed")

# The report forbids scripts, so a page around it takes the measurements.
PROBE = """<iframe src="report.html" width="1100" height="800"></iframe><script>
onload = () => {
  const page = frames[0].document, all = (query) => [...page.querySelectorAll(query)];
  const width = (element) => element.getBoundingClientRect().width;
  const closedText = page.body.innerText;
  all("details").forEach((details) => (details.open = true));
  const found = {
    text: page.body.innerText,
    closedText,
    headings: all("h2").map((heading) => heading.innerText),
    tags: all("*").map((element) => element.localName),
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    bars: all(".operators tr:not(:first-child)").map((row) =>
      [row.cells[0].innerText, width(row.querySelector(".old")), width(row.querySelector(".new"))]),
    folds: all(".fold p b").map((title) => title.innerText),
    sides: all(".chain").map((side) => side.innerText.split(/\\s+/).join(" ")),
  };
  document.body.textContent = "found:" + encodeURIComponent(JSON.stringify(found));
};
</script>"""


def render(folder):
    (folder / "probe.html").write_text(PROBE)
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files", "--dump-dom"]
    flags += ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder / 'profile'}"]
    done = subprocess.run(
        [BROWSER, *flags, (folder / "probe.html").as_uri()], capture_output=True, text=True, timeout=120, check=True
    )
    return json.loads(unquote(re.search(r"found:([^<]*)", done.stdout)[1]))


def test_the_page_shows_the_report(refold, workspace):
    report = refold.json("optimize", "models/encoder.onnx", "out.onnx", "--explain", "--report", "report.html")
    page = render(workspace)
    assert not page["overflows"]
    assert not re.search(r"\b(src|href)=|url\(|@import", (workspace / "report.html").read_text())

    before, after = report["before"]["operators"], report["after"]["operators"]
    assert {name for name, *_ in page["bars"]} == before.keys() | after.keys()
    unit = max(old for _, old, _ in page["bars"]) / max(before.values())
    for name, old, new in page["bars"]:
        assert (old, new) == pytest.approx((unit * before.get(name, 0), unit * after.get(name, 0)), abs=1)

    assert page["folds"] and all(title.split()[-1] in report["rules"] for title in page["folds"])
    assert "f32[batch,sequence,32]" in page["text"]
    assert report["remaining"]
    for entry in report["remaining"]:
        assert entry["node"] in page["text"] and entry["reason"] in page["text"]
    for backend in report["verification"]["backends"]:
        assert backend["device_name"] in page["text"]


def test_what_changed_comes_first(refold, workspace):
    options = ["--opset", "13", "--dtype", "float16", "--device", "cpu", "--report", "report.html"]
    report = refold.json("optimize", "models/decoder.onnx", "out.onnx", *options)
    page = render(workspace)
    assert page["headings"][:2] == ["Conversions", "Operators that changed"]
    assert f"became {report['after']['description']}" in page["closedText"]
    assert report["unconverted"] and all(entry["node"] in page["text"] for entry in report["unconverted"])
    before, after = report["before"]["operators"], report["after"]["operators"]
    for name in before.keys() | after.keys():
        assert (f"\n{name}\t" in page["closedText"]) == (before.get(name) != after.get(name))


def test_arrows_follow_the_data(refold, workspace):
    write_model("""(float[N, 6] x) => (float[N, 2, 3] y) <int64[2] tail = {2, 3}> {
        rows = Shape<end = 1>(x)  target = Concat<axis = 0>(rows, tail)  r = Relu(x)  y = Reshape(r, target) }""")
    refold("optimize", "model.onnx", "out.onnx", "--no-verify", "--report", "report.html")
    reshape = "input f32[N,6] \N{RIGHTWARDS ARROW} Reshape f32[N,2,3]"
    assert render(workspace)["sides"] == [f"{reshape} with Shape i64[1] Concat i64[3]", reshape]


def test_names_from_the_model_stay_text(refold, workspace):
    markup = "</code><marquee>&amp;\"'"
    model = onnx.load("models/encoder.onnx")
    for index, node in enumerate(model.graph.node):
        node.name = f"{markup}{index}{'x' * 300}"
    for value in model.graph.input:
        value.type.tensor_type.shape.dim[0].dim_param = markup
    model.graph.node.append(onnx.helper.make_node(markup, ["hidden"], ["extra"], domain="custom"))
    model.graph.output.append(onnx.helper.make_tensor_value_info("extra", onnx.TensorProto.FLOAT, None))
    model.opset_import.append(onnx.helper.make_opsetid("custom", 1))
    onnx.save(model, "<marquee>.onnx")
    refold("optimize", "<marquee>.onnx", "out.onnx", "--device", "cpu", "--report", "report.html")
    page = render(workspace)
    assert "marquee" not in page["tags"]
    assert f"custom.{markup}" in page["text"]
    assert not page["overflows"]
