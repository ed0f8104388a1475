"""MetaGraphDefs: a graph with its collections, out of a Graph and into one."""

from __future__ import annotations

import numbers
import os
from collections.abc import Callable, Iterable
from typing import Any

from stillflow import proto
from stillflow.base import files, logs
from stillflow.base.text import as_bytes
from stillflow.formats import messages
from stillflow.graph.defaults import get_default_graph
from stillflow.graph.graph import Graph
from stillflow.graph.importing import import_graph_def
from stillflow.graph.keys import CODECS, GraphKeys, prepend_name_scope, strip_name_scope
from stillflow.graph.operation import op_def
from stillflow.graph.registry import OPS

_UNBOUND = "$unbound_inputs_"


def write_graph(graph_or_graph_def: Any, logdir: Any, name: str, as_text: bool = True) -> str:
    """Write a graph or a message to `logdir/name`, and return that path."""
    message = graph_or_graph_def.as_graph_def() if isinstance(graph_or_graph_def, Graph) else graph_or_graph_def
    path = os.path.join(files.as_path(logdir), files.as_path(name))
    files.makedirs(logdir)
    messages.write(path, message, as_text)
    return path


def read_meta_graph_file(filename: Any) -> Any:
    return messages.read(filename, proto.MetaGraphDef)


def _all_nodes(graph_def: Any) -> list[Any]:
    return [*graph_def.node, *(node for function in graph_def.library.function for node in function.node_def)]


def ops_used_by_graph_def(graph_def: Any) -> list[str]:
    return sorted({node.op for node in _all_nodes(graph_def)} & OPS.keys())


def stripped_op_list_for_graph(graph_def: Any) -> Any:
    """The definitions of the ops that the graph uses."""
    return proto.OpList(op=[op_def(OPS[name]) for name in ops_used_by_graph_def(graph_def)])


def strip_graph_default_valued_attrs(meta_graph_def: Any) -> None:
    defaults = {
        definition.name: {attr.name: attr.default_value for attr in definition.attr if attr.HasField("default_value")}
        for definition in stripped_op_list_for_graph(meta_graph_def.graph_def).op
    }
    for node in _all_nodes(meta_graph_def.graph_def):
        for name, value in defaults.get(node.op, {}).items():
            if name in node.attr and node.attr[name] == value:
                del node.attr[name]
    meta_graph_def.meta_info_def.stripped_default_attrs = True


def _message_class(key: str) -> Any:
    kind = CODECS[key].proto_type
    return getattr(proto, kind) if isinstance(kind, str) else kind


def _stored_items(key: str, items: list[Any], scope: str | None) -> dict[str, Any]:
    codec, first = CODECS.get(key), items[0]
    if codec and codec.to_proto:
        stored = [codec.to_proto(item, export_scope=scope) for item in items]
        return {"bytes_list": {"value": [each.SerializeToString() for each in stored if each is not None]}}
    if isinstance(first, str | bytes):
        return {"bytes_list": {"value": [as_bytes(item) for item in items]}}
    if isinstance(first, numbers.Real):
        return {"int64_list" if isinstance(first, numbers.Integral) else "float_list": {"value": items}}
    if hasattr(first, "type_url"):
        return {"any_list": {"value": [{"type_url": item.type_url, "value": item.value} for item in items]}}
    return {"node_list": {"value": [strip_name_scope(item.name, scope) for item in items]}}


def add_collection_def(
    meta_graph_def: Any,
    key: Any,
    graph: Graph | None = None,
    export_scope: str | None = None,
    exclude_nodes: Any = None,
    override_contents: Any = None,
) -> None:
    """Store one collection. One that holds other Python objects is left out, with a warning."""
    key = key.decode() if isinstance(key, bytes) else key
    items = override_contents or (graph or get_default_graph()).get_collection(key)
    items = [x for x in items if _is_kept(getattr(x, "name", None), export_scope, exclude_nodes or ())]
    if items and isinstance(key, str):
        try:
            meta_graph_def.collection_def[key].CopyFrom(proto.CollectionDef(**_stored_items(key, items, export_scope)))
        except (AttributeError, TypeError, ValueError, NotImplementedError) as error:
            meta_graph_def.collection_def.pop(key, None)
            logs.warning("The collection %r cannot be stored in a meta graph, and is left out: %s", key, error)


def _is_kept(name: Any, scope: str | None, excluded: Any) -> bool:
    return not isinstance(name, str) or (name.partition(":")[0] not in excluded and name.startswith(scope or ""))


def _narrowed(graph_def: Any, scope: str | None, excluded: Any, unbound: list[str]) -> Any:
    """The nodes under `scope`, without it in their names. Their inputs from elsewhere are marked and listed."""
    result = proto.GraphDef(versions=graph_def.versions, library=graph_def.library)
    for original in graph_def.node:
        if not _is_kept(original.name, scope, excluded):
            continue
        node = result.node.add()
        node.CopyFrom(original)
        node.name = strip_name_scope(node.name, scope)
        for place, source in enumerate(node.input):
            if source.lstrip("^").startswith(scope or ""):
                node.input[place] = strip_name_scope(source, scope)
            else:
                node.input[place] = "^" * source.startswith("^") + _UNBOUND + source.lstrip("^")
                unbound.append(node.input[place])
        if "_class" in node.attr:
            groups = [x.decode() for x in node.attr["_class"].list.s if x.decode().startswith(f"loc:@{scope or ''}")]
            node.attr["_class"].list.s[:] = [strip_name_scope(group, scope).encode() for group in groups]
        if "frame_name" in node.attr:
            node.attr["frame_name"].s = strip_name_scope(node.attr["frame_name"].s.decode(), scope).encode()
    return result


def _other_savers_nodes(graph_def: Any, saver_def: Any) -> set[str]:
    def scope_of(name: str) -> str:
        return name.rpartition("/")[0] + "/"

    own = scope_of(saver_def.save_tensor_name) if saver_def else None
    others = tuple({scope_of(x.name) for x in graph_def.node if x.op in ("SaveV2", "Save", "SaveSlices")} - {own, "/"})
    return {node.name for node in graph_def.node if node.name.startswith(others)}


def _check_type(name: str, value: Any, kind: Any) -> None:
    if value is not None and not isinstance(value, kind):
        raise TypeError(f"{name} must be of type {kind.__name__}, not {type(value).__name__}")


def create_meta_graph_def(
    meta_info_def: Any = None,
    graph_def: Any = None,
    saver_def: Any = None,
    collection_list: Iterable[str] | None = None,
    graph: Graph | None = None,
    export_scope: str | None = None,
    exclude_nodes: Any = None,
    clear_extraneous_savers: bool = False,
    strip_default_attrs: bool = False,
) -> Any:
    _check_type("graph", graph, Graph)
    _check_type("meta_info_def", meta_info_def, proto.MetaGraphDef.MetaInfoDef)
    _check_type("graph_def", graph_def, proto.GraphDef)
    _check_type("saver_def", saver_def, proto.SaverDef)
    graph = graph or get_default_graph()
    result = proto.MetaGraphDef(meta_info_def=meta_info_def, saver_def=saver_def)
    result.graph_def.CopyFrom(graph.as_graph_def(add_shapes=True) if graph_def is None else graph_def)
    info = result.meta_info_def
    info.tensorflow_version, info.tensorflow_git_version = "1.15.5", "stillflow"
    if not info.stripped_op_list.op:
        info.stripped_op_list.CopyFrom(stripped_op_list_for_graph(result.graph_def))
    if strip_default_attrs:
        strip_graph_default_valued_attrs(result)
    for key in graph.get_all_collection_keys() if collection_list is None else collection_list:
        if not (clear_extraneous_savers and key == GraphKeys.SAVERS):
            add_collection_def(result, key, graph, export_scope, exclude_nodes)
        elif saver_def is not None:
            result.collection_def[key].bytes_list.value.append(saver_def.SerializeToString())
    return result


def export_scoped_meta_graph(
    filename: Any = None,
    graph_def: Any = None,
    graph: Graph | None = None,
    export_scope: str | None = None,
    as_text: bool = False,
    unbound_inputs_col_name: str | None = "unbound_inputs",
    clear_devices: bool = False,
    saver_def: Any = None,
    clear_extraneous_savers: bool = False,
    strip_default_attrs: bool = False,
    save_debug_info: bool = False,
    **kwargs: Any,
) -> tuple[Any, dict[str, Any]]:
    """The MetaGraphDef, and its variables by their names there. `save_debug_info` has no effect."""
    graph, excluded, unbound = graph or get_default_graph(), set[str](), list[str]()
    if export_scope or clear_extraneous_savers:
        graph_def = graph.as_graph_def(add_shapes=True) if graph_def is None else graph_def
        excluded = _other_savers_nodes(graph_def, saver_def) if clear_extraneous_savers else excluded
        graph_def = _narrowed(graph_def, export_scope, excluded, unbound)
    result = create_meta_graph_def(
        graph_def=graph_def,
        graph=graph,
        export_scope=export_scope,
        exclude_nodes=excluded,
        clear_extraneous_savers=clear_extraneous_savers,
        saver_def=saver_def,
        strip_default_attrs=strip_default_attrs,
        **kwargs,
    )
    if unbound and unbound_inputs_col_name:
        result.collection_def[unbound_inputs_col_name].bytes_list.value[:] = map(as_bytes, unbound)
    for node in result.graph_def.node if clear_devices else ():
        node.device = ""
    if filename:
        write_graph(result, *os.path.split(files.as_path(filename)), as_text)
    return result, _variables_under(graph, export_scope)


def _variables_under(graph: Graph, scope: str | None) -> dict[str, Any]:
    variables = [x for x in graph.get_collection(GraphKeys.GLOBAL_VARIABLES) if x.name.startswith(scope or "")]
    return {strip_name_scope(variable.name, scope): variable for variable in variables}


def _loaded_items(key: str, stored: Any, graph: Graph, scope: str, variables: dict[bytes, Any]) -> list[Any]:
    from google.protobuf.message import DecodeError

    kind = stored.WhichOneof("kind")
    values, codec = list(getattr(stored, kind).value) if kind else [], CODECS.get(key)
    if kind == "node_list":
        return [graph.as_graph_element(prepend_name_scope(name, scope)) for name in values]
    if kind != "bytes_list":
        return values
    if codec is None or codec.from_proto is None:  # TF: under a scope, strings are taken for names
        return [prepend_name_scope(x.decode(errors="surrogateescape"), scope) for x in values] if scope else values
    # A variable is one object, in however many collections it stands.
    made = variables if codec.proto_type == "VariableDef" else {}
    for value in values:
        if value not in made:
            try:
                made[value] = codec.from_proto(_message_class(key).FromString(value), import_scope=scope)
            except (DecodeError, AttributeError, IndexError, TypeError) as error:
                raise ValueError(f"An item of the collection {key!r} does not fit the graph: {error}") from error
    return [made[value] for value in values]


def import_scoped_meta_graph_with_return_elements(
    meta_graph_or_file: Any,
    clear_devices: bool = False,
    graph: Graph | None = None,
    import_scope: str | None = None,
    input_map: dict[str, Any] | None = None,
    unbound_inputs_col_name: str | None = "unbound_inputs",
    restore_collections_predicate: Callable[[str], bool] = lambda key: True,
    return_elements: Iterable[str] | None = None,
) -> tuple[dict[str, Any], Any]:
    """The imported variables by their names in the file, and the elements asked for."""
    is_message = isinstance(meta_graph_or_file, proto.MetaGraphDef)
    stored = meta_graph_or_file if is_message else read_meta_graph_file(meta_graph_or_file)
    if unbound_inputs_col_name in list(stored.collection_def):
        unbound = {x.decode() for x in stored.collection_def[unbound_inputs_col_name].bytes_list.value}
        if unmapped := sorted(unbound - set(input_map or ())):
            raise ValueError(f"The graph has unbound inputs, which input_map must provide: {', '.join(unmapped)}")
    graph, graph_def, variables = graph or get_default_graph(), stored.graph_def, dict[bytes, Any]()
    if clear_devices:
        graph_def = proto.GraphDef()
        graph_def.CopyFrom(stored.graph_def)
        for node in graph_def.node:
            node.device = ""
    with graph.as_default():
        scope = graph.unique_name(import_scope, mark_as_used=False) if import_scope else graph.get_name_scope()
        producer_ops = stored.meta_info_def.stripped_op_list
        name = import_scope or (scope and f"{scope}/")
        elements = import_graph_def(graph_def, input_map, return_elements, name, producer_op_list=producer_ops)
        for key in sorted(stored.collection_def):
            if key != unbound_inputs_col_name and restore_collections_predicate(key):
                for item in _loaded_items(key, stored.collection_def[key], graph, scope, variables):
                    graph.add_to_collection(key, item)
    _mark_trainable(graph, variables.values())
    return _variables_under(graph, scope and f"{scope}/"), elements


def _mark_trainable(graph: Graph, variables: Iterable[Any]) -> None:
    """Files from before 1.9 say which variables are trainable only by their collection."""
    trainable = {id(variable) for variable in graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)}
    for variable in variables:
        variable._trainable |= id(variable) in trainable


def import_scoped_meta_graph(
    meta_graph_or_file: Any,
    clear_devices: bool = False,
    graph: Graph | None = None,
    import_scope: str | None = None,
    input_map: dict[str, Any] | None = None,
    unbound_inputs_col_name: str | None = "unbound_inputs",
    restore_collections_predicate: Callable[[str], bool] = lambda key: True,
) -> dict[str, Any]:
    options = input_map, unbound_inputs_col_name, restore_collections_predicate
    return import_scoped_meta_graph_with_return_elements(
        meta_graph_or_file, clear_devices, graph, import_scope, *options
    )[0]


def copy_scoped_meta_graph(
    from_scope: str, to_scope: str, from_graph: Graph | None = None, to_graph: Graph | None = None
) -> dict[str, Any]:
    """Copy the nodes and collections under one scope to another, and return the new variables."""
    if (from_graph or get_default_graph()) is (to_graph or get_default_graph()) and from_scope == to_scope:
        raise ValueError("Within one graph, from_scope and to_scope need to be different.")
    stored = export_scoped_meta_graph(export_scope=from_scope, graph=from_graph)[0]
    return import_scoped_meta_graph(stored, graph=to_graph, import_scope=to_scope)
