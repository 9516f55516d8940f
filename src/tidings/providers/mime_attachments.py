"""Writes a file as a part of a mail."""

import re
from base64 import encodebytes
from urllib.parse import quote

from tidings.providers.contract import Attachment

_TOKEN = r"[\w!#$&^.+-]{1,127}"
# MIME forbids base64 for the two composite types.
_CONTENT_TYPE = re.compile(
    rf'(?!multipart/|message/){_TOKEN}/{_TOKEN}(?: ?; ?{_TOKEN}=(?:{_TOKEN}|"{_TOKEN}")){{0,2}}',
    re.ASCII | re.IGNORECASE,
)
_PLAIN_NAME = re.compile(r"[\w .,()+-]{1,60}", re.ASCII)
_NOT_IN_A_NAME = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029/\\]")
_SEGMENT_LENGTH = 50


def part(attachment: Attachment) -> bytes:
    declared = attachment.content_type
    head = (
        f"Content-Type: {declared if _CONTENT_TYPE.fullmatch(declared) else 'application/octet-stream'}\r\n"
        f"Content-Disposition: attachment;\r\n {_filename(attachment.filename)}\r\n"
        "Content-Transfer-Encoding: base64\r\n\r\n"
    )
    return head.encode() + encodebytes(attachment.content).replace(b"\n", b"\r\n")


def _filename(name: str) -> str:
    name = _NOT_IN_A_NAME.sub("_", name).strip() or "attachment"
    if _PLAIN_NAME.fullmatch(name):
        return f'filename="{name}"'
    # RFC 2231. Some readers decode each segment alone, so none ends inside a character.
    segments = ["utf-8''"]
    for character in name:
        if len(segments[-1]) >= _SEGMENT_LENGTH:
            segments.append("")
        segments[-1] += quote(character)
    if len(segments) == 1:
        return f"filename*={segments[0]}"
    return ";\r\n ".join(f"filename*{number}*={segment}" for number, segment in enumerate(segments))
