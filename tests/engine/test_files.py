"""Files as phones, browsers and recorders save them give what a clean file gives."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from floorcast.engine import Engine
from floorcast.errors import FloorcastError
from floorcast.media.audio import Resampler, load_samples, read_audio
from floorcast.media.file import MediaFile
from floorcast.models import ModelOptions, load_models
from floorcast.replay import replay
from tests.support.media import ffmpeg

H264 = ("-c:v", "libx264", "-preset", "ultrafast", "-crf", "18")
SECONDS = 8


def spoken(path, kind="speech"):
    """Who is speaking in each 10 ms: -1 nobody, else the face's column (0 for a voice)."""
    timeline = np.full(100 * (SECONDS + 4), -1)
    for tick in replay(Engine(load_models(ModelOptions())), {"ana": MediaFile(path)}):
        for event in tick.events:
            if event.type == f"{kind}_ended":
                column = int(2 * event.box[0] + event.box[2]) if kind == "face" else 0
                timeline[round(100 * event.start) : round(100 * event.end)] = column
    return timeline


def assert_alike(timeline, clean, share):
    active = (timeline >= 0) | (clean >= 0)
    assert active.sum() > 200
    assert (timeline == clean)[active].mean() >= share


@pytest.fixture(scope="module")
def speech(shared, tmp_path_factory):
    source = shared / "data/pvad-scenes/scene02.mix.ogg"
    path = tmp_path_factory.mktemp("speech") / "clean.wav"
    return ffmpeg(path, "-i", source, "-t", SECONDS, "-ar", 16000)


@pytest.fixture(scope="module")
def clip(shared, tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / "clean.mp4"
    return ffmpeg(path, "-i", shared / "data/av-scenes/02_pair.mp4", "-t", SECONDS, *H264)


@pytest.fixture(scope="module")
def clean_faces(clip):
    return spoken(clip, "face")


SOUNDS = {
    "mu-law.wav": ("-ar", 8000, "-c:a", "pcm_mulaw"),
    "24-bit.wav": ("-ar", 96000, "-c:a", "pcm_s24le"),
    "float.wav": ("-ar", 44100, "-ac", 2, "-c:a", "pcm_f32le"),
    "8-bit.wav": ("-af", "volume=2", "-c:a", "pcm_u8"),
    "right channel only.wav": ("-af", "pan=stereo|c1=c0"),
    "surround.flac": ("-af", "pan=5.1|FC=c0"),
    "quiet.wav": ("-af", "volume=-19dB"),
    "Zoë: entrevue n° 1.m4a": ("-ar", 48000),
    "no duration.webm": ("-c:a", "libopus", "-live", 1),
    "offset.ts": ("-ar", 48000, "-c:a", "aac"),
}


@pytest.mark.parametrize("name", SOUNDS)
def test_sound_as_it_is_saved(speech, tmp_path, name):
    assert_alike(spoken(ffmpeg(tmp_path / name, "-i", speech, *SOUNDS[name])), spoken(speech), 0.9)


def test_cover_art_and_a_trailing_tag_are_no_camera(speech, tmp_path):
    cover = ffmpeg(tmp_path / "cover.jpg", "-f", "lavfi", "-i", "color=red", "-frames:v", 1)
    mp3 = ffmpeg(tmp_path / "a.mp3", "-i", speech, "-i", cover, "-map", 0, "-map", 1)
    mp3.write_bytes(mp3.read_bytes() + b"APETAGEX" + bytes(range(200)))
    assert not MediaFile(mp3).has_video
    assert_alike(spoken(mp3), spoken(speech), 0.9)


def test_a_tag_that_is_not_utf_8(speech, tmp_path):
    wav = ffmpeg(tmp_path / "a.wav", "-i", speech, "-metadata", "title=cafe!")
    wav.write_bytes(wav.read_bytes().replace(b"cafe!", b"caf\xe9!"))
    assert np.array_equal(read_audio(wav), read_audio(speech))


VIDEOS = {
    "15 fps.mp4": ("-vf", "fps=15", *H264),
    "60 fps.mp4": ("-vf", "fps=60", *H264),
    "variable.mkv": ("-vf", "select='mod(n,7)*mod(n,5)+eq(n,0)'", "-vsync", "vfr", *H264),
    "full range.avi": ("-c:v", "mjpeg", "-q:v", 2, "-c:a", "pcm_s16le"),
    "10 bit.mp4": ("-pix_fmt", "yuv420p10le", *H264),
    "anamorphic.mp4": ("-vf", "scale=iw*3/4:ih", *H264),
    "odd size.webm": ("-vf", "scale=iw+1:ih+1", "-c:v", "vp8", "-b:v", "2M", "-cpu-used", 16,
                      "-deadline", "realtime", "-live", 1),
}  # fmt: skip


@pytest.mark.parametrize("name", VIDEOS)
def test_video_as_it_is_saved(clip, clean_faces, tmp_path, name):
    video = ffmpeg(tmp_path / name, "-i", clip, *VIDEOS[name])
    assert_alike(spoken(video, "face"), clean_faces, 0.7)


@pytest.mark.parametrize("turn", [90, 180, 270])
def test_a_rotated_mov_is_upright(clip, tmp_path, turn):
    lying = {90: "transpose=clock", 180: "hflip,vflip", 270: "transpose=cclock"}[turn]
    plain = ffmpeg(tmp_path / "lying.mov", "-i", clip, "-t", 0.2, "-vf", lying, *H264)
    mov = ffmpeg(tmp_path / "a.mov", "-i", plain, "-c", "copy", "-metadata:s:v", f"rotate={turn}")
    turned, upright = (next(MediaFile(path).video()).picture.grey for path in (mov, clip))
    assert np.abs(turned.astype(int) - upright).mean() < 3


@pytest.mark.parametrize("late", ["audio", "video"])
def test_a_stream_that_starts_late_keeps_its_times(clip, clean_faces, tmp_path, late):
    trim = ("-af", "atrim=start=1") if late == "audio" else ("-vf", "trim=start=1")
    video = ffmpeg(tmp_path / "a.mkv", "-i", clip, *trim, "-vsync", "vfr", *H264, "-c:a", "flac")
    assert next(getattr(MediaFile(video), late)()).time == pytest.approx(1, abs=0.01)
    assert_alike(spoken(video, "face")[200:], clean_faces[200:], 0.7)


def test_a_gap_in_the_sound_keeps_later_times(speech, tmp_path):
    gap = ("-af", "aselect='not(between(t,2,3.5))'", "-c:a", "pcm_s16le")
    timeline = spoken(ffmpeg(tmp_path / "a.mkv", "-i", speech, *gap))
    assert (timeline[230:340] == -1).all()
    assert_alike(timeline[400:], spoken(speech)[400:], 0.9)


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "No such file"), (b"", "Invalid data"), (b"hi" * 99, "Invalid")]
)
def test_an_unreadable_file_names_its_cause(tmp_path, content, cause):
    path = tmp_path / "call.mp4"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(FloorcastError, match=rf"call\.mp4: {cause}"):
        MediaFile(path)


def test_input_past_a_limit_is_refused(tmp_path):
    huge = ffmpeg(tmp_path / "a.jpg", "-f", "lavfi", "-i", "color=s=8200x4400", "-frames:v", 1)
    with pytest.raises(FloorcastError, match="8200x4400 picture is over the limit"):
        MediaFile(huge)
    long = ffmpeg(tmp_path / "a.wav", "-f", "lavfi", "-i", "anullsrc=mono:8000", "-t", 601)
    for source in (long, np.zeros(601 * 16000, np.int16)):
        with pytest.raises(FloorcastError, match="too long: the limit is 600 s"):
            load_samples(source)


def test_arrays_in_the_usual_layouts(speech):
    clean = read_audio(speech)
    stereo = np.stack([clean, clean])
    for array in (clean.astype(float), (clean * 32768).astype(np.int16), stereo, stereo.T):
        assert np.array_equal(load_samples(array), clean)
    with pytest.raises(FloorcastError, match="int16 or float"):
        load_samples(np.zeros(16000, np.int64))


@given(st.sampled_from([8000, 24000, 44100, 48000]), st.lists(st.integers(0, 4000), max_size=8))
def test_resampling_does_not_depend_on_chunks(rate, cuts):
    pcm = np.random.default_rng(0).integers(-9000, 9000, 4000, np.int16)
    resampler = Resampler()
    pieces = [resampler.convert(piece, rate) for piece in np.split(pcm, sorted(cuts))]
    whole = load_samples(pcm, rate)
    assert len(whole) == pytest.approx(4000 * 16000 / rate, abs=1)
    assert np.concatenate([*pieces, resampler.flush()]) == pytest.approx(whole, abs=1e-6)
