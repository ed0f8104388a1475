"""Embeddings in TensorBoard."""

from stillflow.lib.summaries.projector import visualize_embeddings
from stillflow.proto import EmbeddingInfo, ProjectorConfig, SpriteMetadata
