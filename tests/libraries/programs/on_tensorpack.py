"""tensorpack: its layers, the feed and queue inputs, callbacks, resuming, predictors and export."""

import numpy as np
import tensorflow as tf
from printing import digest, say, show

import tensorpack as tp  # isort: skip
from tensorpack.tfutils import gradproc, optimizer, summary  # isort: skip
from tensorpack.tfutils.export import ModelExporter  # isort: skip

rng = np.random.RandomState(3)
images, labels = rng.randn(24, 8, 8, 2).astype("f"), rng.randint(3, size=24).astype("i")


class Model(tp.ModelDesc):
    def inputs(self):
        return [tf.TensorSpec((None, 8, 8, 2), tf.float32, "image"), tf.TensorSpec((None,), tf.int32, "label")]

    def build_graph(self, image, label):
        with tp.argscope(tp.Conv2D, kernel_size=3, use_bias=False, activation=tp.BNReLU):
            x = tp.LinearWrap(image).Conv2D("first", 4).MaxPooling("pool", 2).Conv2D("second", 4, strides=2)()
        x = tp.LayerNorm("norm", tp.Conv2DTranspose("up", x, 3, 2, 2))
        x = tp.Dropout(tp.FullyConnected("hidden", tp.PReLU("prelu", x), 6, activation=tf.tanh), rate=0.25, seed=1)
        logits = tf.identity(tp.FullyConnected("linear", x, 3), "logits")
        cost = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(logits=logits, labels=label), name="cost")
        tf.cast(~tf.nn.in_top_k(logits, label, 1), tf.float32, name="incorrect_vector")
        summary.add_moving_summary(cost)
        summary.add_param_summary((".*/W", ["histogram", "rms"]))
        return cost + tp.regularize_cost(".*/W", tp.l2_regularizer(0.01))

    def optimizer(self):
        plain = tf.train.MomentumOptimizer(tf.get_variable("learning_rate", initializer=0.05, trainable=False), 0.9)
        return optimizer.apply_grad_processors(plain, [gradproc.GlobalNormClip(2), gradproc.SummaryGradient()])


class Report(tp.Callback):
    def _trigger_epoch(self):
        names = ["validation_cost", "validation_error"]
        show("step %d" % self.global_step, [self.trainer.monitors.get_latest(name) for name in names])
        digest("weights", self.trainer.sess.run(tf.trainable_variables()))


def flow():
    return tp.BatchData(tp.DataFromList([list(pair) for pair in zip(images, labels)], shuffle=False), 8)


def train(data, trainer, epochs):
    tf.reset_default_graph()
    tf.set_random_seed(4)
    callbacks = [
        tp.ModelSaver(),
        tp.InferenceRunner(flow(), [tp.ScalarStats("cost"), tp.ClassificationError()]),
        tp.MinSaver("validation_cost"),
        tp.ScheduledHyperParamSetter("learning_rate", [(2, 0.02)]),
        Report(),
    ]
    config = tp.AutoResumeTrainConfig(
        model=Model(), data=data, callbacks=callbacks, steps_per_epoch=3, max_epoch=epochs
    )
    tp.launch_train_with_config(config, trainer)


tp.logger.set_logger_dir("log", "d")
train(tp.FeedInput(flow()), tp.SimpleTrainer(), 2)
train(tp.QueueInput(flow()), tp.SimpleTrainer(), 3)
train(tp.StagingInput(tp.QueueInput(flow())), tp.SyncMultiGPUTrainerParameterServer([0], "cpu"), 4)
checkpoint = tf.train.latest_checkpoint("log")
say(checkpoint, *sorted(tp.tfutils.varmanip.load_chkpt_vars(checkpoint)))
config = tp.PredictConfig(
    Model(), input_names=["image"], output_names=["logits"], session_init=tp.SmartInit(checkpoint)
)
show("predicted", tp.OfflinePredictor(config)(images[:2]))
ModelExporter(config).export_compact("frozen.pb")
with tf.Graph().as_default(), tf.Session() as sess, open("frozen.pb", "rb") as file:
    tf.import_graph_def(tf.GraphDef.FromString(file.read()), name="")
    show("frozen", sess.run("logits:0", {"image:0": images[:2]}))
