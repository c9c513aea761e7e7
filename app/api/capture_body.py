"""A large capture's JSON, parsed where files are."""

from pydantic import ValidationError

from app.api.body_limits import CAPTURE, parse_json
from app.formats.confined import RECORDINGS, confined
from app.schemas.base import as_app_error
from app.schemas.waveforms import WaveformIn
from app.services.inverters.submissions import Submission


def submission_of(posted: WaveformIn | bytes) -> Submission:
    if isinstance(posted, bytes):
        return confined(RECORDINGS, len(posted), _parsed, posted)
    return Submission(posted.capture(), posted.captured_at, posted.event_id)


def _parsed(body: bytes) -> Submission:
    try:
        return submission_of(WaveformIn.model_validate(parse_json(body, CAPTURE)))
    except ValidationError as error:
        errors = error.errors(include_input=False)[:20]
        raise as_app_error([each | {"loc": each["loc"] or ("body",)} for each in errors]) from None
