"""Compile src/stillflow/proto/schemas into the descriptor set that the package loads."""

import importlib.resources
import sys
from pathlib import Path

from grpc_tools import protoc

PACKAGE = Path(__file__).resolve().parents[1] / "src/stillflow/proto"


def build(target):
    schemas = PACKAGE / "schemas"
    names = sorted(f"tensorflow/{path.relative_to(schemas).as_posix()}" for path in schemas.rglob("*.proto"))
    well_known = importlib.resources.files("grpc_tools") / "_proto"
    return protoc.main(["protoc", f"-Itensorflow={schemas}", f"-I{well_known}", f"-o{target}", *names])


if __name__ == "__main__":
    sys.exit(build(sys.argv[1] if len(sys.argv) > 1 else PACKAGE / "schemas.binpb"))
