"""The recording in a zip archive."""

import io
from pathlib import PurePosixPath
from zipfile import ZipFile, ZipInfo

from app.errors import Invalid, TooLarge
from app.formats.damage import refusing_damage
from app.formats.recordings.folders import RECORDING_SUFFIXES
from app.formats.text import MAX_FILE_BYTES

_WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml"}
_ENCRYPTED = 1  # a bit of a member's flags


def is_zip(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def unzip_recording(data: bytes) -> dict[str, bytes] | None:
    """Unpack the files of an archive's one recording, in memory. Return None for a workbook, which is a zip too."""
    with refusing_damage("workbook or zip archive"), ZipFile(io.BytesIO(data)) as archive:
        if _WORKBOOK_PARTS & set(archive.namelist()):
            return None
        members = _recording_among(archive.infolist())
        if any(each.flag_bits & _ENCRYPTED for each in members):
            raise Invalid("the archive has a password: unpack it first", "file")
        if sum(each.file_size for each in members) > MAX_FILE_BYTES:
            raise TooLarge(f"unpacked, it is over the limit of {MAX_FILE_BYTES // 2**20} MiB", "file")
        # No more is unpacked than the archive states, whatever it really holds.
        return {_path(each).name: archive.open(each).read(each.file_size + 1) for each in members}


def _path(member: ZipInfo) -> PurePosixPath:
    return PurePosixPath(member.filename.replace("\\", "/"))


def _recording_among(members: list[ZipInfo]) -> list[ZipInfo]:
    """Choose a COMTRADE pair before the reports that recorders pack with it, and a recording before a note."""
    files = [each for each in members if not each.is_dir() and not _path(each).name.startswith(".")]
    for suffixes in ((".cfg", ".cff"), RECORDING_SUFFIXES, (".txt",)):
        if found := [each for each in files if _path(each).suffix.lower() in suffixes]:
            break
    else:
        found = files
    if len(found) != 1:
        names = "".join(f", {each.filename[:60]!r}" for each in found[:3])
        raise Invalid(f"the archive must hold one recording, and has {len(found)} files{names}: unpack it", "file")
    if (path := _path(found[0])).suffix.lower() != ".cfg":
        return found
    return found + [each for each in files if str(_path(each)).lower() == str(path.with_suffix(".dat")).lower()]
