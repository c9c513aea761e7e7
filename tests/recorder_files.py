"""One simulated capture, written as recorders and simulators save theirs."""

import io
import zipfile

import numpy as np

from tests.support import RATE, bridge

VOLTS = np.array([row.round() for row in bridge("T1T4").values()][:3])
TIMES = np.arange(VOLTS.shape[1]) / RATE
NAMES = ["u_ab", "u_bc", "u_ca"]


def text(header, row="{t},{a},{b},{c}"):
    rows = (row.format(t=t, a=a, b=b, c=c) for t, a, b, c in zip(TIMES, *VOLTS, strict=True))
    return "\r\n".join([header, *rows, ""]).encode()


def with_settings(settings):
    return text(f"{settings}\nTime,Uab,Ubc,Uca")


def comtrade(stem="r"):
    channels = [f"{k},{name},,,V,1,0,0,-9999,9999,1,1,P" for k, name in enumerate(NAMES, 1)]
    stamp = "30/06/2026,15:53:03"
    cfg = ["S,D,1999", "3,3A,0D", *channels, "50", "1", f"{RATE},{len(TIMES)}", stamp, stamp, "ASCII", "1"]
    dat = [f"{k},0,{a:g},{b:g},{c:g}" for k, (a, b, c) in enumerate(VOLTS.T, 1)]
    return {f"{stem}.CFG": "\n".join(cfg).encode(), f"{stem}.dat": "\n".join(dat).encode()}


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def matlab(variables, **options):
    from scipy.io import savemat

    savemat(data := io.BytesIO(), variables, **options)
    return data.getvalue()


def tdms(*channels):
    """Each channel is its group, name, values and properties."""
    from nptdms import ChannelObject, TdmsWriter

    with TdmsWriter(data := io.BytesIO()) as writer:
        writer.write_segment([ChannelObject(*each) for each in channels])
    return data.getvalue()


def waveforms(group="g", volts=VOLTS, **properties):
    return [
        (group, name, row, {"wf_increment": 1 / RATE, **properties}) for name, row in zip(NAMES, volts, strict=True)
    ]


def workbook(**sheets):
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


def sheet_rows():
    return [["time", *NAMES], *np.vstack([TIMES, VOLTS]).T.tolist()]
