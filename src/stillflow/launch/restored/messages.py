"""Modules that `protoc` wrote before 3.20, which today's protobuf refuses to import.

Each holds its whole schema in serialized form, so all else in it can be built again from that.
"""

from __future__ import annotations

import ast
from typing import Any


def modernized(tree: ast.Module) -> ast.Module | None:
    """The module's imports and one call of `define`, or None if it is not such a module."""
    found = [node.value for node in ast.walk(tree) if isinstance(node, ast.keyword) and node.arg == "serialized_pb"]
    literal = next((node.value for value in found for node in ast.walk(value) if isinstance(node, ast.Constant)), None)
    if not isinstance(literal, str | bytes):
        return None
    schema = literal.encode("latin-1") if isinstance(literal, str) else literal
    imports = [
        node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom) and "_pb2" in ast.unparse(node)
    ]
    return ast.Module([*imports, *ast.parse(f"from {__name__} import define\ndefine({schema!r}, globals())").body], [])


def define(schema: bytes, names: dict[str, Any]) -> None:
    from google.protobuf import descriptor_pb2, descriptor_pool
    from google.protobuf.internal import builder

    pool = descriptor_pool.Default()

    def add_with_needs(file: Any) -> None:
        """TensorFlow's own schemas are in another pool."""
        try:
            pool.FindFileByName(file.name)
        except KeyError:
            for needed in file.dependencies:
                add_with_needs(needed)
            pool.AddSerializedFile(file.serialized_pb)

    for path in descriptor_pb2.FileDescriptorProto.FromString(schema).dependency:
        if path.startswith("tensorflow/"):
            from stillflow import proto

            add_with_needs(proto.contents(path)["DESCRIPTOR"])
    names["DESCRIPTOR"] = pool.AddSerializedFile(schema)
    builder.BuildMessageAndEnumDescriptors(names["DESCRIPTOR"], names)
    builder.BuildTopDescriptorsAndMessages(names["DESCRIPTOR"], names["__name__"], names)
