"""What a file's own text shows about the release of TensorFlow that it was written for."""

from __future__ import annotations

import ast
import re
from typing import TYPE_CHECKING

from stillflow.launch import rewriting, signs, sources, uses

if TYPE_CHECKING:
    from stillflow.launch.vintage import Bound

_NAMES = [
    ("at most", (0, 8), r"models\.rnn\.(rnn|rnn_cell|seq2seq|linear)\b"),
    ("at most", (0, 10), r"batch_(cholesky|i?fft|matrix_|self_adjoint|svd)"),
    ("at most", (0, 11), r"(image\.per_image_whitening|inv)$"),
    ("at most", (0, 12), r"(mul|sub|neg|pack|unpack|select|batch_matmul|complex_abs|concat_v2|split_v)$"),
    ("at most", (0, 12), r"((scalar|histogram|image|audio|merge)_summary|merge_all_summaries|train\.SummaryWriter)$"),
    ("at most", (0, 12), r"(nn\.(rnn|bidirectional_rnn|state_saving_rnn)$|(nn|python\.ops)\.seq2seq\b)"),
    ("at most", (1, 0), r"contrib\.seq2seq\.(dynamic_rnn_decoder|prepare_attention|\w+_decoder_fn_)"),
    ("at most", (1, 0), r"contrib\.distributions\.python\.ops\.(bernoulli|categorical)\b"),
    ("at most", (1, 1), r"contrib\.rnn\.(python\.ops\.core_rnn(_cell_impl)?|core_rnn_cell)\b"),
    ("at most", (1, 1), r"contrib\.seq2seq\.DynamicAttentionWrapper"),
    ("at most", (1, 4), r"(app\.)?flags\.FLAGS\._parse_flags"),
    ("hint", (0, 11), r"(initialize_all_variables|initialize_variables|all_variables|initialize_local_variables)$"),
    ("at least", (0, 12), r"(summary\.|(global|local)_variables|variables_initializer|concat_v2)"),
    (
        "at least",
        (1, 0),
        r"(layers\.|losses\.|metrics\.|contrib\.legacy_seq2seq|contrib\.rnn\.(Basic|Multi|static_|GRUCell))",
    ),
    ("at least", (1, 1), r"(estimator\.|contrib\.keras|contrib\.seq2seq\.(BasicDecoder|dynamic_decode))"),
    ("at least", (1, 2), r"(nn\.static_|contrib\.data\.|contrib\.seq2seq\.(AttentionWrapper|BeamSearch))"),
    ("at least", (1, 4), r"(data\.|keras\.|AUTO_REUSE|nn\.leaky_relu)"),
    ("at least", (1, 5), r"nn\.softmax_cross_entropy_with_logits_v2"),
    ("at least", (1, 13), r"compat\.v1\b"),
]


def _is_number(node: ast.expr) -> bool:
    return isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)


def _by_call(name: str, call: ast.Call) -> tuple[str, tuple[int, int]] | None:
    keywords, arguments = {keyword.arg for keyword in call.keywords}, call.args
    if name in ("concat", "split"):
        if keywords & {"concat_dim", "split_dim"} or (arguments and _is_number(arguments[0])):
            return "at most", (0, 12)
        if "axis" in keywords or (len(arguments) == 2 + (name == "split") and _is_number(arguments[-1])):
            return "at least", (1, 0)
    if name == "nn.sigmoid_cross_entropy_with_logits" and keywords & {"targets", "labels"}:
        return ("at most", (0, 12)) if "targets" in keywords else ("at least", (1, 0))
    if name == "image.resize_images" and len(arguments) > 2 and _is_number(arguments[1]):
        return "at most", (0, 10)
    if "state_is_tuple" in keywords:
        return "at least", (0, 9)
    return ("at least", (1, 1)) if name.endswith("Cell") and "reuse" in keywords else None


def in_tree(tree: ast.Module) -> list[Bound]:
    found: dict[tuple[str, tuple[int, int]], str] = {}
    for use in uses.of_tensorflow(tree):
        if use.is_guarded:
            continue
        bounds = [(kind, number) for kind, number, pattern in _NAMES if re.match(pattern, use.path)]
        if use.call and (bound := _by_call(use.path, use.call)):
            bounds.append(bound)
        for bound in bounds:
            found.setdefault(bound, f"line {use.line} uses tf.{use.path}")
    texts = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    for node, is_guarded in signs.nodes(tree):
        match node:
            case ast.Assign(
                [ast.Tuple([_, _])], ast.Call(ast.Attribute(ast.Attribute(_, "seq2seq"), "dynamic_decode"))
            ):
                if not is_guarded:
                    found.setdefault(("at most", (1, 1)), f"line {node.lineno} takes two results from dynamic_decode")
            case ast.Assign([ast.Tuple([_, _, _])], ast.Call(ast.Attribute(_, "dynamic_decode"))):
                found.setdefault(("at least", (1, 2)), f"line {node.lineno} takes three results from dynamic_decode")
            case ast.Attribute(ast.Name("FLAGS"), name, ast.Store()) if name not in texts and not is_guarded:
                found.setdefault(("hint", (1, 4)), f"line {node.lineno} sets a flag that it does not define")
            case ast.Attribute(_, "_parse_flags") if not is_guarded:
                found.setdefault(("at most", (1, 4)), f"line {node.lineno} calls _parse_flags")
    return [(kind, number, reason) for (kind, number), reason in found.items()]


def find(data: bytes, path: str) -> tuple[list[Bound], frozenset[int]]:
    """The bounds on the release, and the lines that stand where the program provides for several."""
    try:
        tree = rewriting.tree_of_either(sources.decode(data, path), path)
    except (SyntaxError, ValueError, RecursionError):
        return [], frozenset()
    tries = [node for node in ast.walk(tree) if isinstance(node, ast.Try) and signs.is_trial(node)]
    lines = {line for node in tries for line in range(node.lineno, (node.body[-1].end_lineno or 0) + 1)}
    return in_tree(tree), frozenset(lines)
