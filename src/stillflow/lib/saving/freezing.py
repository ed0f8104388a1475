"""`freeze_graph`: a stored graph and a checkpoint, made into one GraphDef."""

from __future__ import annotations

from typing import Any

from stillflow import proto
from stillflow.base import files
from stillflow.formats import checkpoints, messages
from stillflow.graph.graph import Graph
from stillflow.graph.importing import import_graph_def
from stillflow.lib.saving import saved_models
from stillflow.lib.saving.graph_edits import convert_variables_to_constants
from stillflow.lib.saving.readers import CheckpointReader
from stillflow.lib.saving.saver import Saver, import_meta_graph
from stillflow.session.session import Session


def _names(text: str) -> list[str]:
    return text.replace(" ", "").split(",") if text else []


def _saver_by_name(graph: Graph, path: str) -> Saver:
    """A bare GraphDef has no collections, so its variables are those nodes that the checkpoint names."""
    nodes, variables = graph._nodes, {}
    for name in CheckpointReader(path).get_variable_to_shape_map():
        if name in nodes and nodes[name].type in ("Variable", "VariableV2"):
            variables[name] = nodes[name].outputs[0]
        elif name in nodes and f"{name}/Read/ReadVariableOp" in nodes:
            variables[name] = nodes[f"{name}/Read/ReadVariableOp"].outputs[0]
        elif f"{name}/part_0" in nodes:
            raise ValueError(f"{name} is partitioned, so it can be frozen only from a meta graph or a SavedModel.")
    return Saver(variables)


def freeze_graph_with_def_protos(
    input_graph_def: Any,
    input_saver_def: Any,
    input_checkpoint: Any,
    output_node_names: str,
    restore_op_name: Any,
    filename_tensor_name: Any,
    output_graph: Any,
    clear_devices: bool,
    initializer_nodes: str,
    variable_names_whitelist: str = "",
    variable_names_blacklist: str = "",
    input_meta_graph_def: Any = None,
    input_saved_model_dir: Any = None,
    saved_model_tags: Any = None,
    checkpoint_version: int = 2,
) -> Any:
    """The frozen GraphDef, which is also written to `output_graph` if that is given. Lists of names have commas.

    `restore_op_name`, `filename_tensor_name` and `checkpoint_version` have no effect, as in TensorFlow 1.15.
    """
    if not input_saved_model_dir and not checkpoints.exists(files.as_path(input_checkpoint)):
        raise ValueError(f"The checkpoint {input_checkpoint!r} does not exist.")
    if not output_node_names:
        raise ValueError("output_node_names must name at least one node.")
    with Session(graph=Graph()) as sess:
        graph_def = input_meta_graph_def.graph_def if input_meta_graph_def else input_graph_def
        if input_saved_model_dir and not (input_meta_graph_def or input_saver_def):
            graph_def = saved_models.load(sess, saved_model_tags or [], input_saved_model_dir).graph_def
        else:
            if input_meta_graph_def:
                saver = import_meta_graph(input_meta_graph_def, clear_devices=True)
            else:
                import_graph_def(_without_devices(graph_def), name="")
                saver = Saver(saver_def=input_saver_def) if input_saver_def else None
            (saver or _saver_by_name(sess.graph, input_checkpoint)).restore(sess, input_checkpoint)
            sess.run(_names(initializer_nodes))
        lists = _names(variable_names_whitelist) or None, _names(variable_names_blacklist)
        frozen = convert_variables_to_constants(sess, graph_def, _names(output_node_names), *lists)
    frozen = _without_devices(frozen) if clear_devices else frozen
    if output_graph:
        messages.write(files.as_path(output_graph), frozen, as_text=False)
    return frozen


def _without_devices(graph_def: Any) -> Any:
    result = proto.GraphDef()
    result.CopyFrom(graph_def)
    for node in result.node:
        node.device = ""
    return result


def freeze_graph(
    input_graph: Any,
    input_saver: Any,
    input_binary: bool,
    input_checkpoint: Any,
    output_node_names: str,
    restore_op_name: Any,
    filename_tensor_name: Any,
    output_graph: Any,
    clear_devices: bool,
    initializer_nodes: str,
    variable_names_whitelist: str = "",
    variable_names_blacklist: str = "",
    input_meta_graph: Any = None,
    input_saved_model_dir: Any = None,
    saved_model_tags: str = "serve",
    checkpoint_version: int = 2,
) -> Any:
    """`freeze_graph_with_def_protos` on files. `input_binary` has no effect: their content tells the form."""
    return freeze_graph_with_def_protos(
        messages.read(input_graph, proto.GraphDef) if input_graph and not input_saved_model_dir else None,
        messages.read(input_saver, proto.SaverDef) if input_saver else None,
        input_checkpoint,
        output_node_names,
        restore_op_name,
        filename_tensor_name,
        output_graph,
        clear_devices,
        initializer_nodes,
        variable_names_whitelist,
        variable_names_blacklist,
        messages.read(input_meta_graph, proto.MetaGraphDef) if input_meta_graph else None,
        input_saved_model_dir,
        _names(saved_model_tags),
    )
