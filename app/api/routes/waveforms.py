"""Captures in, and diagnoses out."""

from typing import Annotated

from fastapi import Form, Response, UploadFile
from pydantic import ConfigDict, Field

from app import metrics
from app.api.routing import Call, InverterId, RecordId, created_or_repeated, json_response, repeated, v1_router
from app.errors import NotFound
from app.formats.recordings.channel_names import obvious_mapping, parse_mapping
from app.formats.recordings.files import read_recording
from app.formats.recordings.recording import Recording
from app.schemas.base import DEFAULT_LIMIT, Cursor, Limit, Page
from app.schemas.waveforms import (
    CaptureDetails,
    Diagnosed,
    Hertz,
    RecordingView,
    StoredDiagnosis,
    WaveformIn,
    WaveformView,
)
from app.services.inverters import captures as waveforms
from app.services.inverters.captures import Submission

router = v1_router("Inverters")


class RecordingUpload(CaptureDetails):
    model_config = ConfigDict(strict=False)  # form fields are text

    file: list[UploadFile] = Field(max_length=2, description="A CSV or cff file; or twice, for a cfg and its dat.")
    dat: UploadFile | None = Field(None, description="The dat of a cfg may also come here.")
    channel: list[str] = Field([], max_length=9, description="Like u_ab=CH1; a minus, as in u_ab=-CH1, inverts.")
    sample_rate_hz: Hertz | None = Field(
        None, description="For a CSV file that states no time; a file's own rate must agree."
    )

    def recording(self) -> Recording:
        files = {each.filename or "": each.file.read() for each in (*self.file, self.dat) if each}
        return read_recording(files, self.sample_rate_hz)


Upload = Annotated[RecordingUpload, Form(media_type="multipart/form-data")]


class MappedRecording(RecordingView):
    mapping: dict[str, str]


def _diagnose(call: Call, device_id: str, submission: Submission) -> Response:
    is_new, answer = waveforms.post_capture(call.context, call.who, device_id, submission)
    metrics.DIAGNOSES.labels(answer["diagnosis"]["outcome"]).inc(is_new)
    return created_or_repeated(is_new, answer)


@router.post("/devices/{device_id}/waveforms", status_code=201, response_model=Diagnosed, responses=repeated(Diagnosed))
def post_waveform(call: Call, device_id: InverterId, waveform: WaveformIn) -> Response:
    """At least two periods, with twelve samples to a period."""
    return _diagnose(call, device_id, Submission(waveform.capture(), waveform.captured_at, waveform.event_id))


@router.post(
    "/devices/{device_id}/waveforms/file", status_code=201, response_model=Diagnosed, responses=repeated(Diagnosed)
)
def post_waveform_file(call: Call, device_id: InverterId, upload: Upload) -> Response:
    """COMTRADE, or an oscilloscope's or a simulator's CSV."""
    mapping = parse_mapping([pair for pair in upload.channel if pair])
    return _diagnose(call, device_id, waveforms.from_recording(upload.recording(), mapping, upload))


@router.post("/devices/{device_id}/waveforms/file/channels")
def list_file_channels(device_id: InverterId, upload: Upload) -> MappedRecording:
    """What a file holds, and the mapping that its names make obvious. Nothing is stored."""
    recording = upload.recording()
    return {**recording.view(), "mapping": obvious_mapping(recording)}


@router.get("/devices/{device_id}/waveforms/{capture_id}", response_model=WaveformView)
def get_waveform(call: Call, device_id: InverterId, capture_id: RecordId) -> Response:
    _, capture = waveforms.get_capture(call.context, call.who, device_id, capture_id)
    if capture is None:
        raise NotFound("the samples were pruned; the diagnosis is kept", "capture_id")
    return json_response({"id": capture_id, "sample_rate_hz": capture.sample_rate_hz, "channels": capture.channels})


@router.get("/devices/{device_id}/diagnoses")
def list_diagnoses(
    call: Call, device_id: InverterId, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None
) -> Page[StoredDiagnosis]:
    """Newest first."""
    return waveforms.list_diagnoses(call.context, call.who, device_id, limit, cursor)
