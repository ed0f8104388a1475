"""The file that tells TensorBoard's projector about embeddings."""

from typing import Any

from stillflow.lib.saving.meta_graphs import write_graph


def visualize_embeddings(summary_writer: Any, config: Any) -> None:
    """Write a ProjectorConfig into the writer's folder."""
    write_graph(config, summary_writer.get_logdir(), "projector_config.pbtxt")
