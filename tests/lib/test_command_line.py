"""Flags are global to a process, so each test starts one."""

PROGRAM = """
import tensorflow as tf
from absl import flags
from tensorflow.python.platform import flags as private

tf.app.flags.DEFINE_integer(flag_name="steps", default_value=1, docstring="How many.")
private.DEFINE_string("log_dir", "here", "Where.")
FLAGS = tf.flags.FLAGS

def main(argv):
    print(argv[1:], FLAGS.steps, FLAGS.log_dir)
    tf.logging.info("in main")
    return 3
"""


def run(command, tmp_path, ending, *words):
    (tmp_path / "program.py").write_text(PROGRAM + ending)
    return command("run", "program.py", *words)


def test_run_passes_unknown_flags_on_and_exits_with_the_result(command, tmp_path):
    result = run(command, tmp_path, "tf.app.run()", "--steps=4", "--other=2", "word", "--log_dir", "there")
    assert (result.returncode, result.stdout) == (3, "['--other=2', 'word'] 4 there\n")
    assert "INFO:tensorflow:in main" in result.stderr


def test_reading_a_flag_parses_the_command_line(command, tmp_path):
    ending = "print(FLAGS.is_parsed(), FLAGS.__flags['steps'].value, FLAGS.steps, flags.FLAGS.steps)"
    assert run(command, tmp_path, ending, "--steps=4").stdout == "False 1 4 4\n"


def test_an_unknown_flag_is_an_error_only_if_parsing_is_left_to_the_first_read(command, tmp_path):
    # Written plainly, `_parse_flags` would show a release that ignored unknown flags.
    ending = (
        "try: FLAGS.steps\nexcept flags.UnrecognizedFlagError: print(getattr(FLAGS, '_parse_flags')(), FLAGS.steps)"
    )
    assert run(command, tmp_path, ending, "--other", "--steps=2").stdout == "['--other'] 2\n"


def test_help_lists_the_programs_flags(command, tmp_path):
    assert "--steps: How many." in run(command, tmp_path, "tf.app.run()", "--help").stdout
