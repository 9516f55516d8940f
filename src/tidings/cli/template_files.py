"""A template as a folder of files.

    welcome/template.toml             channels, expose, from, …
    welcome/title.txt                 also body.txt, body.html and url.txt
    welcome/sms/body.txt              a channel's variant
    welcome/locales/pt-BR/title.txt   a translation, which may have channels' folders too

A file is its field and one line break.
"""

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from tidings.cli.exits import Failure

LAYOUT = "layout.html"

_SETTINGS = "template.toml"
_SETTING_NAMES = ("locale", "channels", "expose", "category", "from", "reply_to", "via", "layout")
_FILES = {"title": "title.txt", "body": "body.txt", "html": "body.html", "url": "url.txt"}
_FIELDS = {file: field for field, file in _FILES.items()}
_CHANNEL = "inbox|push|email|sms|webhook|chat"
_FIELD_FILE = re.compile(
    rf"(?:locales/([\w-]+)/)?(?:({_CHANNEL})/)?({'|'.join(map(re.escape, _FIELDS))})", re.IGNORECASE
)
_FIELD_PATH = re.compile(rf"`(?:locales\.([\w-]+)\.)?(?:variants\.({_CHANNEL})\.)?({'|'.join(_FILES)})`")
# What some file system forbids or hides, and the dot that would make a folder of the layout's file.
_UNFIT = re.compile(r'[%/\\:*?"<>|]|^\.|[. ]$|(?<=^layout)\.', re.IGNORECASE)
_NOT_OURS = re.compile(r"(?:^|/)\.|(?:\.md|~|thumbs\.db|desktop\.ini)$", re.IGNORECASE)


def folder_of(root: Path, name: str) -> Path:
    return root / _UNFIT.sub(lambda found: quote(found[0], safe="").replace(".", "%2E"), name)


def folders(root: Path) -> dict[str, Path]:
    """By the template's name."""
    if not root.is_dir():
        raise Failure(f"There is no folder {root}. Make one with `tidings templates pull`, or name another.")
    found = (each for each in sorted(root.iterdir()) if each.is_dir() and not each.name.startswith("."))
    return {unquote(folder.name): folder for folder in found if any(_files(folder))}


def read(folder: Path) -> dict[str, Any]:
    """The body of a PUT."""
    definition = _settings(folder)
    for name, file in _files(folder):
        if name.lower() == _SETTINGS:
            continue
        if not (found := _FIELD_FILE.fullmatch(name)):
            raise Failure(
                f"{file} is no part of a template. Its files are {', '.join(_FIELDS)} and {_SETTINGS}, "
                "and its folders are channels, such as sms/, and translations, such as locales/pt-BR/."
            )
        wording = definition
        if found[1]:
            wording = wording.setdefault("locales", {}).setdefault(found[1], {})
        if found[2]:
            wording = wording.setdefault("variants", {}).setdefault(found[2].lower(), {})
        wording[_FIELDS[found[3].lower()]] = read_field(file)
    return definition


def write(folder: Path, definition: dict[str, Any]) -> bool:
    """Leaves alone what is right already, comments included. Returns whether anything changed."""
    fields = dict(_fields(definition, ""))
    stale = [file for name, file in _files(folder) if _FIELD_FILE.fullmatch(name) and name not in fields]
    for file in stale:
        file.unlink()
    changes = [write_field(folder / name, text) for name, text in fields.items()]
    settings = {name: definition[name] for name in _SETTING_NAMES if name in definition}
    if not _has_settings(folder, settings):
        changes.append(
            write_field(folder / _SETTINGS, "\n".join(f"{k} = {_toml(v)}" for k, v in settings.items()))
        )
    _remove_empty(folder)
    return bool(stale) or any(changes)


def remove(folder: Path) -> None:
    """Only a template's own files."""
    for name, file in list(_files(folder)):
        if name == _SETTINGS or _FIELD_FILE.fullmatch(name):
            file.unlink()
    _remove_empty(folder)


def read_field(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig").removesuffix("\n")
    except UnicodeDecodeError:
        raise Failure(f"{file} is not UTF-8. Save it as UTF-8.") from None


def write_field(file: Path, text: str) -> bool:
    if file.exists() and file.read_text(encoding="utf-8-sig", errors="replace").removesuffix("\n") == text:
        return False
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text + "\n", encoding="utf-8", newline="\n")
    return True


def point_to_file(folder: Path, detail: str) -> str:
    """Puts the file's path in place of the field that the server's refusal begins with."""
    if found := _FIELD_PATH.match(detail):
        file = folder / (f"locales/{found[1]}" if found[1] else "") / (found[2] or "") / _FILES[found[3]]
        return f"{file}{detail[found.end() :]}"
    return f"{folder}: {detail}"


def _files(folder: Path) -> Iterator[tuple[str, Path]]:
    for file in sorted(folder.rglob("*")):
        name = file.relative_to(folder).as_posix()
        if file.is_file() and not _NOT_OURS.search(name):
            yield name, file


def _fields(wording: dict[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    yield from ((prefix + file, wording[field]) for field, file in _FILES.items() if field in wording)
    for channel, variant in wording.get("variants", {}).items():
        yield from _fields(variant, f"{prefix}{channel}/")
    for locale, translation in wording.get("locales", {}).items():
        yield from _fields(translation, f"locales/{locale}/")


def _settings(folder: Path) -> dict[str, Any]:
    file = next((file for name, file in _files(folder) if name.lower() == _SETTINGS), None)
    try:
        settings = tomllib.loads(read_field(file)) if file else {}
    except tomllib.TOMLDecodeError as error:
        raise Failure(f"{file} is not valid TOML: {error}.") from None
    if unknown := settings.keys() - _SETTING_NAMES:
        raise Failure(f"{file} cannot set `{min(unknown)}`. It takes {', '.join(_SETTING_NAMES)}.")
    return settings


def _has_settings(folder: Path, settings: dict[str, Any]) -> bool:
    try:
        return {"layout": True, "expose": []} | _settings(folder) == {"layout": True, "expose": []} | settings
    except Failure:
        return False


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)


def _remove_empty(folder: Path) -> None:
    for each in [*sorted(folder.rglob("*"), reverse=True), folder]:
        if each.is_dir() and not each.is_symlink() and not any(each.iterdir()):
            each.rmdir()
