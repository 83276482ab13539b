"""Compresses speech for a browser to play."""

from io import BytesIO

import av
import numpy as np

from benchmark.contracts import SAMPLE_RATE

_OPTIONS = {"application": "voip", "frame_duration": "60", "compression_level": "0"}


def ogg_opus(wave: np.ndarray, bit_rate: int) -> bytes:
    """A whole file, from 16 kHz mono float32 samples. The same samples give the same bytes."""
    content = BytesIO()
    frame = av.AudioFrame.from_ndarray(wave[None].clip(-1, 1), "flt", "mono")
    frame.sample_rate, frame.pts = SAMPLE_RATE, 0
    with av.open(content, "w", "ogg", container_options={"fflags": "+bitexact"}) as container:
        track = container.add_stream(
            "libopus", SAMPLE_RATE, _OPTIONS, layout="mono", format="flt", bit_rate=bit_rate
        )
        container.mux([*track.encode(frame), *track.encode(None)])
    return content.getvalue()
