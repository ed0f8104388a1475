"""bert-tensorflow: tokenizing, then pre-training under TPUEstimator, from records to metrics."""

import numpy as np
import tensorflow as tf
from printing import say, show

from bert import modeling, run_pretraining, tokenization  # isort: skip

with open("vocab.txt", "w") as file:
    file.write(
        "\n".join(
            ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "cat", "dog", "sat", "ran", "##s", "cafe", ",", "."]
        )
    )
tokenizer = tokenization.FullTokenizer("vocab.txt")
texts = ["The cats sat, the dog ran.", "Dogs ran, the Caf\xe9 sat.", "The emu sat, dogs ran."]
ids = np.array([tokenizer.convert_tokens_to_ids(tokenizer.tokenize(text))[:8] for text in texts])
say(ids.tolist())
with tf.python_io.TFRecordWriter("examples") as writer:
    for number, row in enumerate(ids):
        example = tf.train.Example()
        columns = {
            "input_ids": np.where(np.arange(8) == 2, 4, row),
            "input_mask": [1] * 8,
            "segment_ids": [0] * 4 + [1] * 4,
        }
        columns.update(masked_lm_positions=[2], masked_lm_ids=[row[2]], next_sentence_labels=[number % 2])
        for name, values in columns.items():
            example.features.feature[name].int64_list.value.extend(values)
        example.features.feature["masked_lm_weights"].float_list.value.append(1)
        writer.write(example.SerializeToString())
config = modeling.BertConfig(14, 8, 2, 2, 12, "gelu", 0, 0, 8, 2, 0.3)
records = run_pretraining.input_fn_builder(["examples"], 8, 1, is_training=False)


def estimator(folder, start):
    # The rate is all but constant: on 1.15, its schedule races with the step's increment.
    model = run_pretraining.model_fn_builder(config, start, 0.02, 10**9, 0, False, False)
    settings = tf.contrib.tpu.RunConfig(model_dir=folder)
    return tf.contrib.tpu.TPUEstimator(model, config=settings, use_tpu=False, train_batch_size=3, eval_batch_size=3)


rng = np.random.RandomState(7)
estimator("untrained", None).train(records, max_steps=1)
with tf.Session() as sess:
    for name, shape in tf.train.list_variables("untrained"):
        if shape and "adam" not in name:
            tf.Variable(rng.randn(*shape) * 0.3 + ("gamma" in name), name=name, dtype=tf.float32)
    sess.run(tf.global_variables_initializer())
    start = tf.train.Saver().save(sess, "./start")
trained = estimator("model", start).train(records, max_steps=8)
for name, value in sorted(trained.evaluate(records, steps=1).items()):
    show(name, value)
