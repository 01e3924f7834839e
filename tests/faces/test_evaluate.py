import json
from pathlib import Path

import numpy as np
import pytest

from floorcast.errors import FloorcastError
from floorcast_lab.faces import conditions
from floorcast_lab.faces.evaluate import main
from floorcast_lab.faces.labels import LabelledVideo, read_labels
from floorcast_lab.faces.measures import MEASURES, MISSED, Result
from floorcast_lab.faces.scoring import labelled_part, stage_scorer
from tests.support.media import ffmpeg

CORNERS = "entity_box_x1,entity_box_y1,entity_box_x2,entity_box_y2"
HEADER = f"video_id,frame_timestamp,{CORNERS},label,entity_id"
ROWS = [
    "film,0.04,0.1,0.2,0.3,0.6,SPEAKING_AUDIBLE,film:1",
    "film,0.04,0.5,0.2,0.7,0.6,SPEAKING_NOT_AUDIBLE,film:2",
    "film,0.08,0.1,0.2,0.3,0.6,NOT_SPEAKING,film:1",
]


@pytest.fixture(scope="module")
def short(shared, tmp_path_factory):
    """A folder with the first three seconds of a scene."""
    folder, source = tmp_path_factory.mktemp("scene"), shared / "data/av-scenes/01_studio3"
    scene = json.loads(source.with_suffix(".json").read_text())
    ffmpeg(folder / scene["file"], "-i", source.with_suffix(".mp4"), "-t", 3, "-c", "copy")
    for face in scene["faces"]:
        del face["face_boxes"][75:]
    (folder / "scene.json").write_text(json.dumps(scene))
    return folder


def table(capsys, *arguments):
    main([*map(str, arguments), "--faces", "mtcnn"])
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
    header, _, *rows = [[cell.strip() for cell in line[1:-1].split("|")] for line in lines]
    return {(row[0], row[1]): dict(zip(header[2:], row[2:], strict=True)) for row in rows}


def result(speaking, p, hard=None, offscreen=()):
    """Takes (frames, faces) arrays."""
    speaking = np.array(speaking, bool)
    frame, face = np.indices(speaking.shape).reshape(2, -1)
    hard = np.zeros_like(speaking) if hard is None else np.array(hard, bool)
    video = LabelledVideo(
        Path(), frame, face, None, speaking.ravel(), hard.ravel(), np.array(offscreen, int)
    )
    return Result(video, np.array(p, float).ravel())


def test_the_measures_on_a_case_worked_by_hand():
    case = result(
        speaking=[[1, 0], [1, 1], [0, 0], [1, 0]],
        p=[[0.9, 0.8], [0.7, 0.4], [0.6, MISSED], [0.5, 0.1]],
        hard=[[0, 1], [0, 0], [0, 0], [0, 0]],
    )
    figures = {name: measure([case]) for name, measure in MEASURES.items()}
    assert figures["mAP"] == pytest.approx(25 * (1 + 2 / 3 + 3 / 5 + 4 / 6))
    assert figures["mAP_easy"] == pytest.approx(25 * (1 + 1 + 3 / 4 + 4 / 5))
    assert figures["mAP_c"] == pytest.approx(50 * (1 / 2 + 2 / 3))
    assert (figures["FA_c"], figures["tracked"]) == (50, 87.5)


def test_der_skips_collars_and_counts_unseen_speech_as_missed():
    speaking, p = np.zeros((100, 1)), np.zeros((100, 1))
    speaking[10:40] = p[20:43] = p[50:53] = 1
    # Scored: 18 frames of the turn, of which 4 are missed; 8 unseen; 3 false alarms.
    case = result(speaking, p, offscreen=range(70, 90))
    assert MEASURES["DER*"]([case]) == pytest.approx(100 * (4 + 8 + 3) / (18 + 8))


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(ROWS),
        "\ufeff" + "\r\n".join([HEADER, *ROWS, "", ""]),
        "\n".join([HEADER + ",label_id,instance_id", *(row + ",0,x" for row in ROWS)]),
        "\n".join(",".join(row.split(",")[::-1]) for row in [HEADER, *ROWS[::-1]]),
        "\n".join(ROWS).replace(",", "\t"),
        "\n".join(ROWS)
        .replace(",", ", ")
        .replace("G_AUD", "G_AND_AUD")
        .replace("G_NOT", "G_BUT_NOT"),
    ],
    ids=["plain", "bom-crlf-header", "more-columns", "reordered", "tabs", "spaces-and-synonyms"],
)
def test_ava_csv_in_its_usual_forms(tmp_path, text):
    (tmp_path / "videos").mkdir()
    (tmp_path / "videos/film.mkv").touch()
    (tmp_path / "labels.csv").write_bytes(text.encode())
    (video,) = read_labels(tmp_path)
    assert (video.path.name, video.frame.tolist()) == ("film.mkv", [1, 1, 2])
    assert (video.speaking.tolist(), video.hard.tolist()) == ([1, 0, 0], [0, 1, 0])
    assert video.box[1] == pytest.approx([0.5, 0.2, 0.2, 0.4])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no scene JSON or AVA CSV"),
        (ROWS[0], "there is no video"),
        (ROWS[0].replace("SPEAKING_AUDIBLE", "YES"), "line 1: unknown label"),
        (ROWS[0].replace("0.6", "288"), "fractions of the picture"),
        (ROWS[0].replace("0.04", "soon"), "cannot read the labels"),
        (ROWS[0] + "\nfilm,1", "line 2: too few columns"),
        ("video_id,label", "no column frame_timestamp"),
    ],
)
def test_bad_labels_are_refused_with_their_cause(tmp_path, text, cause):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(FloorcastError, match=cause):
        read_labels(tmp_path)


def test_ava_labels_at_30_fps_score_like_the_scene(short, tmp_path, stage):
    (scene,) = read_labels(short)
    lines = []
    for i in range(89):
        for row in scene.rows_at(round(i / 30 * 25)):
            x, y, w, h = scene.box[row]
            label = "SPEAKING_AUDIBLE" if scene.speaking[row] else "NOT_SPEAKING"
            lines.append(f"01_studio3,{i / 30},{x},{y},{x + w},{y + h},{label},e{scene.face[row]}")
    lines.append("01_studio3,1.0,0,0,0.05,0.05,NOT_SPEAKING,nobody")
    (tmp_path / "ava.csv").write_text("\n".join(lines))
    (ava,) = read_labels(tmp_path, videos=short)
    ours, theirs = ([stage_scorer(stage)(v, labelled_part(v))] for v in (scene, ava))
    assert MEASURES["mAP"](theirs) == pytest.approx(MEASURES["mAP"](ours), abs=2)
    assert (theirs[0].p == MISSED).sum() == 1


def test_noise_is_added_at_the_ratio_asked(short):
    (video,) = read_labels(short)
    noise = np.random.default_rng(0).standard_normal(9000, np.float32)
    clean, mixed = (
        np.concatenate([chunk.samples for chunk in labelled_part(video, condition)[0]])
        for condition in (conditions.unchanged, conditions.noisy(noise, 10))
    )
    gain = mixed @ clean / (clean @ clean)
    assert 20 * np.log10(clean.std() / (mixed / gain - clean).std()) == pytest.approx(10, abs=0.2)


def test_a_slow_camera_sends_that_many_pictures(short):
    (video,) = read_labels(short)
    pictures = labelled_part(video, conditions.camera_rate(15))[1]
    assert sum(chunk.time < 2 for chunk in pictures) == 30


def test_the_command_prints_a_row_for_each_condition(short, shared, capsys):
    rain = shared / "data/noise/dev/rain.ogg"
    rows = table(capsys, short, "--offset", -120, 1000, "--fps", 15, "--noise", rain, "--snr", -10)
    figures = {condition: float(row["mAP"]) for (_, condition), row in rows.items()}
    assert list(figures) == [
        *("as recorded", "sound -120 ms", "sound +1000 ms", "15 fps", "noise -10 dB"),
        *("occluded", "pixelated", "occluded + noise -10 dB", "pixelated + noise -10 dB"),
    ]
    assert figures["as recorded"] > 90
    errors = {condition: float(row["DER*"]) for (_, condition), row in rows.items()}
    assert errors["sound +1000 ms"] > errors["as recorded"] + 10
    assert len(set(figures.values())) > 6


def test_lr_asd_is_measured_beside_ours(short, shared, capsys):
    rows = table(capsys, short, "--lr-asd", shared / "models/lr-asd/pretrain_AVA.model")
    assert [model for model, _ in rows] == ["bundled with mtcnn", "LR-ASD offline", "LR-ASD causal"]
    assert all(float(row["mAP"]) > 60 for row in rows.values())
