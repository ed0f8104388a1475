import pytest
import tensorflow as tf


def ids_from(path, content):
    path.write_bytes(content)
    with tf.Graph().as_default(), tf.Session() as sess:
        table = tf.contrib.lookup.index_table_from_file(str(path))
        sess.run(table.initializer)
        return sess.run(table.lookup(tf.constant(["a", "b"]))).tolist(), sess.run(table.size())


def parsed(line):
    with tf.Graph().as_default(), tf.Session() as sess:
        return sess.run(tf.decode_csv(line, [[0.0], [""]]))


@pytest.mark.parametrize("content", [b"a\nb", b"a\r\nb\r\n", b"a\nb\n\n\n", b"a\r\nb\r\n\r\n"])
def test_line_ends_leave_a_vocabulary_as_it_is(tmp_path, content):
    assert ids_from(tmp_path / "words", content) == ([0, 1], 2)


def test_a_mark_in_a_vocabulary_keeps_its_meaning_and_warns(tmp_path, capsys):
    assert ids_from(tmp_path / "words", "a\nb\n".encode("utf-8-sig")) == ([-1, 1], 2)
    assert "byte order mark" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_a_wide_vocabulary_is_refused(tmp_path, encoding):
    with pytest.raises(tf.errors.InvalidArgumentError, match="UTF-16"):
        ids_from(tmp_path / "words", "a\nb\n".encode(encoding))


@pytest.mark.parametrize("line", [b"1.5,a\r", b"\xef\xbb\xbf1.5,a", b'\xef\xbb\xbf"1.5","a"\r\n'])
def test_csv_accepts_marks_and_line_ends(line):
    assert parsed(line) == [1.5, b"a"]


@pytest.mark.parametrize(
    "line, cause",
    [
        ("1,a".encode("utf-16"), "UTF-16"),
        ("1,a".encode("utf-16-be"), "UTF-16"),
        (b"\r", "blank"),
        (b"1;a", "semicolons"),
        (b"1\ta", "tabs"),
        (b"n/a,a", "Field 0 in record 0 is not a valid float: n/a"),
    ],
)
def test_csv_errors_name_the_cause(line, cause):
    with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
        parsed(line)
