import pytest

from stillflow.formats import images


@pytest.mark.parametrize(
    ("data", "kind"), [(b"RIFF1234WEBPVP8 ", "WebP"), (b"\n<!DOCTYPE html>", "HTML"), (b"", "empty")]
)
def test_the_error_says_what_the_file_is(data, kind):
    with pytest.raises(ValueError, match=kind):
        images.decode(data)
