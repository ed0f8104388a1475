import tensorflow as tf

from reference import recorded


@recorded
def test_fit_evaluate_and_predict():
    import tempfile

    def model(features, labels, mode, params):
        y = features * tf.get_variable("w", initializer=0.5)
        if labels is None:
            return {"y": y}, None, None
        loss = tf.reduce_mean((y - labels) ** 2)
        return (
            {"y": y},
            loss,
            tf.train.GradientDescentOptimizer(params["rate"]).minimize(loss, tf.train.get_global_step()),
        )

    data = lambda: (tf.constant([1.0, 2.0]), tf.constant([3.0, 5.0]))
    with tempfile.TemporaryDirectory() as folder:
        estimator = tf.contrib.learn.Estimator(model, folder, params={"rate": 0.1})
        estimator.fit(input_fn=data, steps=3)
        metrics = {"error": tf.contrib.learn.MetricSpec(tf.metrics.mean_absolute_error, "y")}
        found = estimator.evaluate(input_fn=data, steps=1, metrics=metrics)
        first = next(estimator.predict(input_fn=lambda: data()[0]))
    return [float(found[key]) for key in ("loss", "error", "global_step")], float(first["y"])
