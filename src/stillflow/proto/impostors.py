"""What a failed download leaves in place of a model."""

import functools
import re
from collections.abc import Callable
from typing import Any

_SIGNS = {
    rb"version https://git-lfs\.": "a Git LFS pointer, not the file itself. Fetch the file with `git lfs pull`",
    rb"(<\?xml[^>]*>\s*)?<(!doctype html|html|head|body|!--)": "an HTML page, not a model. Download the file again",
    rb"/annex/objects/": "a git-annex pointer, not the file itself. Fetch the file with `git annex get`",
}


def identify(start: bytes) -> str | None:
    """The rest of a sentence that begins "This is", if these first bytes are of such a thing."""
    text = start[:1024].removeprefix(b"\xef\xbb\xbf").lstrip()
    return next((words for sign, words in _SIGNS.items() if re.match(sign, text, re.IGNORECASE)), None)


def explain_in(message_class: Any) -> None:
    """Make the class's parsers say so when they fail on one."""
    from google.protobuf.message import DecodeError

    def explaining(parse: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(parse)
        def explained(owner: Any, serialized: Any) -> Any:
            try:
                return parse(owner, serialized)
            except DecodeError as error:
                if found := identify(bytes(serialized[:1024])):
                    raise DecodeError(f"{error}. The data is {found}.") from None
                raise

        return explained

    from_string = message_class.FromString
    message_class.FromString = classmethod(explaining(lambda cls, serialized: from_string(serialized)))
    message_class.ParseFromString = explaining(message_class.ParseFromString)
    message_class.MergeFromString = explaining(message_class.MergeFromString)
