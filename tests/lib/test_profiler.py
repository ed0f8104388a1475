import tensorflow as tf

from reference import recorded


@recorded
def test_parameters_are_counted_by_scope():
    import tempfile

    for name, shape in {"a/w": [128, 128], "a/b/c": [3], "z": [2000, 1000], "a": [2], "s": []}.items():
        tf.get_variable(name, shape)
    tf.get_variable("fixed", [2], trainable=False)
    analyzer = tf.contrib.tfprof.model_analyzer
    with tempfile.TemporaryDirectory() as folder:
        options = dict(analyzer.TRAINABLE_VARS_PARAMS_STAT_OPTIONS, output="file:outfile=" + folder + "/report")
        top = analyzer.print_model_analysis(tf.get_default_graph(), tfprof_options=options)
        tf.contrib.tfprof.tfprof_logger.write_op_log(tf.get_default_graph(), folder)
        with open(folder + "/report") as report, open(folder + "/tfprof_log", "rb") as log:
            lines = report.read().strip().splitlines()[-8:]
            return top.total_parameters, lines, log.read().count(b"_trainable_variables")
