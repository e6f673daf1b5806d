"""Real video files in which picture and sound tell the time.

Before `FUTURE` the picture is green and the sound a low tone; from then on, red and a high tone.
"""

from fractions import Fraction

import av
import numpy as np

FUTURE = 1.0
PAST_HZ, FUTURE_HZ = 300, 2500
TWO_SECONDS = tuple(n / 10 for n in range(20))


def write_clip(
    path,
    times=TWO_SECONDS,
    *,
    codec="h264",
    audio="aac",
    layout="mono",
    rate=44100,
    start=0.0,
    gap=(0, 0),
    prepare=lambda video: None,
    options=None,
):
    """The picture's top left corner is white. No sound is stored between the times of `gap`."""
    with av.open(str(path), "w", options=options) as container:
        video = container.add_stream(codec, rate=10)
        video.width, video.height = 64, 48
        tick = Fraction(1, 10 if path.suffix == ".avi" else 1000)
        video.codec_context.time_base = tick
        prepare(video)
        track = audio and container.add_stream(audio, rate=rate, layout=layout)
        for time in times:
            pixels = np.zeros((48, 64, 3), np.uint8)
            pixels[..., 1 if time < FUTURE else 0] = 255
            pixels[:16, :16] = 255
            frame = av.VideoFrame.from_ndarray(pixels)
            frame.pts, frame.time_base = round((start + time) / tick), tick
            container.mux(video.encode(frame))
        container.mux(video.encode(None))
        if track:
            for since, end in ((0, gap[0]), (gap[1], min(times[-1] + 0.1, 10))):
                for first in range(int(since * rate), int(end * rate), 441):
                    frame = _tones(first, rate, layout)
                    frame.pts = first + int(start * rate)
                    container.mux(track.encode(frame))
            container.mux(track.encode(None))
    return path


def _tones(first, rate, layout):
    moments = (first + np.arange(441)) / rate
    wave = 0.5 * np.sin(2 * np.pi * moments * np.where(moments < FUTURE, PAST_HZ, FUTURE_HZ))
    planes = np.tile(wave.astype(np.float32), (av.AudioLayout(layout).nb_channels, 1))
    frame = av.AudioFrame.from_ndarray(planes, "fltp", layout)
    frame.sample_rate, frame.time_base = rate, Fraction(1, rate)
    return frame


def shows_future(picture):
    red, green, _ = picture.getpixel((picture.width // 2, picture.height // 2))
    return red > green


def loudness(sound, hertz):
    """The greatest amplitude of one pitch in any 20 ms of 16 kHz sound."""
    window = np.hanning(320) * np.exp(2j * np.pi * hertz * np.arange(320) / 16000)
    return np.abs(np.convolve(sound, window)).max() / 80
