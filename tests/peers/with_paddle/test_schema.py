"""schema/paddle.proto, held against the descriptors that Paddle ships."""

import json
import re
import subprocess


def test_schema_matches_paddles_descriptors(paddle_python, root):
    script = """
import json
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field, FileDescriptorProto
from paddle.base.proto.framework_pb2 import DESCRIPTOR
facts = []
def add(scope, messages, enums):
    for enum in enums:
        facts.extend(f"{scope}.{enum.name} {value.name} {value.number}" for value in enum.value)
    for message in messages:
        for f in message.field:
            kind = f.type_name.split(".")[-1] or Field.Type.Name(f.type)[5:].lower()
            label = Field.Label.Name(f.label)[6:].lower()
            facts.append(f"{scope}.{message.name} {label} {kind} {f.name} {f.number} {f.default_value}".strip())
        add(f"{scope}.{message.name}", message.nested_type, message.enum_type)
file = FileDescriptorProto.FromString(DESCRIPTOR.serialized_pb)
add("", file.message_type, file.enum_type)
print(json.dumps(facts))
"""
    official = json.loads(subprocess.run([paddle_python, "-c", script], capture_output=True, check=True).stdout)
    ours, scope = [], [""]
    for line in (root / "schema" / "paddle.proto").read_text().splitlines():
        words = re.sub(r"//.*|[=;\[\]]|default", " ", line).split()
        if words[-1:] == ["{"]:
            scope.append(words[1])
        elif words == ["}"]:
            scope.pop()
        elif words and len(scope) > 1:
            ours.append(" ".join([".".join(scope), *words]))
    assert len(ours) > 80
    assert set(ours) <= set(official)
