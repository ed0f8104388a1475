"""However a save ends, the folder restores to the old checkpoint or the new one, whole."""

import builtins
import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import tensorflow as tf

from stillflow.base import files


class Model:
    """Three variables that all hold the number of the save."""

    def __init__(self, **options):
        self.variables = []
        for i in range(3):
            with tf.device(f"/cpu:{i % 2}"):
                self.variables.append(tf.Variable(np.zeros(3000, np.float32), name=f"v{i}"))
        self.saver = tf.train.Saver(max_to_keep=1, **options)
        self.sess = tf.Session(config=tf.ConfigProto(device_count={"CPU": 2}))

    def save(self, number, folder, step):
        for variable in self.variables:
            variable.load(np.full(3000, number), self.sess)
        self.saver.save(self.sess, f"{folder}/m", step)

    def restored(self, folder):
        path = tf.train.latest_checkpoint(folder)
        self.saver.restore(self.sess, path)
        assert tf.MetaGraphDef.FromString(files.read_bytes(path + ".meta")).graph_def.node
        (number,) = np.unique(self.sess.run(self.variables))
        return number


class Watched:
    def __init__(self, file, event):
        self.file, self.event = file, event

    def write(self, data):
        self.file.write(bytes(data)[:5])
        self.file.flush()
        self.event()
        self.file.write(bytes(data)[5:])

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.file.close()
        self.event()


def watch_file_operations(patch, event):
    """Call `event` before each change to the disk, and in the middle of each write."""

    def opened(path, mode):
        if "w" not in mode:
            return builtins.open(path, mode)
        event()
        return Watched(builtins.open(path, mode), event)

    patch.setattr(files, "open", opened, raising=False)
    for name in ("replace", "remove", "mkdir", "rmdir", "unlink"):
        real = getattr(os, name)
        patch.setattr(os, name, lambda *args, real=real, **kwargs: event() or real(*args, **kwargs))


KINDS = pytest.mark.parametrize("options", [{}, {"sharded": True}, {"write_version": 1}], ids=str)
STEPS = pytest.mark.parametrize("steps", [(None, None, None), (1, 2, 2)], ids=["same prefix", "new prefix"])


def names_after_clean_saves(model, steps):
    os.mkdir("clean")
    for number, step in enumerate(steps):
        model.save(number, "clean", step)
    return set(os.listdir("clean"))


def assert_tidy(folder, clean):
    assert {name for name in os.listdir(folder) if not name.startswith("m-1")} == clean


@KINDS
@STEPS
@pytest.mark.parametrize("lasting", [False, True], ids=["once", "from then on"])
def test_each_file_operation_fails_in_turn(options, steps, lasting):
    model = Model(**options)
    clean, outcomes = names_after_clean_saves(model, steps), set()
    for failing in itertools.count():
        folder, count = f"d{failing}", itertools.count()
        os.mkdir(folder)
        model.save(1, folder, steps[0])

        def event():
            number = next(count)
            if number == failing or (lasting and number > failing):
                raise OSError(errno.ENOSPC, "No space left on device")

        with pytest.MonkeyPatch.context() as patch:
            watch_file_operations(patch, event)
            try:
                model.save(2, folder, steps[1])
                allowed = {2}
            except tf.errors.ResourceExhaustedError as error:
                assert folder in error.message
                allowed = {1, 2}
        outcomes.add(number := model.restored(folder))
        assert number in allowed
        model.save(3, folder, steps[2])
        assert model.restored(folder) == 3
        assert_tidy(folder, clean)
        if next(count) <= failing:
            break
    assert outcomes == {1, 2}


@KINDS
@STEPS
def test_the_folder_as_it_is_at_each_moment(options, steps):
    """A copy of the folder between two operations is what a kill there would leave."""
    model, copies, copying = Model(**options), [], []
    clean = names_after_clean_saves(model, steps)
    os.mkdir("d")
    model.save(1, "d", steps[0])

    def event():
        if not copying:
            copying.append(True)
            copies.append(shutil.copytree("d", f"copy{len(copies)}"))
            copying.clear()

    with pytest.MonkeyPatch.context() as patch:
        watch_file_operations(patch, event)
        model.save(2, "d", steps[1])
    numbers = [model.restored(folder) for folder in copies]
    assert numbers == sorted(numbers) and set(numbers) == {1, 2}
    for folder in copies:
        model.save(3, folder, steps[2])
        assert model.restored(folder) == 3
        assert_tidy(folder, clean)


def test_a_half_replaced_checkpoint_yields_to_another_programs_save():
    model = Model()
    model.save(5, "d", None)
    shutil.copytree("d", "other")
    model.save(1, "d", None)

    def replace(source, target, real=os.replace):
        if "replacing" in source:
            raise OSError(errno.EIO, "Input/output error")
        real(source, target)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(tf.errors.UnknownError):
        patch.setattr(os, "replace", replace)
        model.save(2, "d", None)
    assert model.restored("d") == 2
    shutil.copytree("other", "d", dirs_exist_ok=True)
    assert model.restored("d") == 5


SAVING_FOREVER = """
import itertools, tensorflow as tf
variables = [tf.Variable(tf.zeros([100000])) for _ in range(3)]
step, saver, sess = [v.assign_add(tf.ones([100000])).op for v in variables], tf.train.Saver(), tf.Session()
sess.run(tf.global_variables_initializer())
for i in itertools.count():
    sess.run(step)
    saver.save(sess, "d/m", write_meta_graph=False)
    if not i:
        print(flush=True)
"""


def test_real_kills_and_a_reader_beside_the_writer():
    def numbers():
        reader = tf.train.load_checkpoint("d")
        return np.unique([reader.get_tensor(name) for name in reader.get_variable_to_shape_map()])

    for pause in (0.0, 0.0013, 0.0027, 0.0041):
        words = [sys.executable, "-m", "stillflow", "run", "-c", SAVING_FOREVER]
        with subprocess.Popen(words, stdout=subprocess.PIPE, env={**os.environ, "STILLFLOW_TIER": "numpy"}) as writer:
            try:
                assert writer.stdout.readline()
                assert all(len(numbers()) == 1 for _ in range(20))
                time.sleep(pause)
            finally:
                writer.send_signal(signal.SIGKILL)
        assert len(numbers()) == 1
    Model().save(1, "d", None)
    assert sorted(os.listdir("d")) == ["checkpoint", "m.data-00000-of-00001", "m.index", "m.meta"]


def test_two_spellings_of_a_prefix_are_one_checkpoint():
    model = Model()
    model.save(1, "d", None)
    model.save(2, "./d", None)
    assert model.restored("d") == 2


@pytest.mark.parametrize("restoring", [False, True], ids=["training", "restoring"])
def test_ctrl_c_never_leaves_half_the_variables_changed(restoring, tier):
    variables = [tf.Variable(tf.zeros([2000])) for _ in range(20)]
    step, saver, sess = [v.assign_add(tf.ones([2000])).op for v in variables], tf.train.Saver(), tf.Session()
    sess.run(tf.global_variables_initializer())
    path = saver.save(sess, "d/m")
    sess.run(step)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        for pause in np.linspace(0.001, 0.01, 25):
            with pytest.raises(KeyboardInterrupt):
                while True:  # Python drops an interrupt that lands in a finalizer, and a user then presses again
                    key = threading.Timer(pause, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
                    key.start()
                    while not key.finished.is_set():
                        sess.run(step)
                        if restoring:
                            saver.restore(sess, path)
                    time.sleep(0.1)
            assert len(np.unique(sess.run(variables))) == 1
    finally:
        signal.signal(signal.SIGINT, before)
