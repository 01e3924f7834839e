import json
import shutil

import numpy as np
import pytest

from floorcast.errors import FloorcastError
from floorcast_lab.voice import evaluate
from floorcast_lab.voice.rttm import Segment, read_rttm
from floorcast_lab.voice.trials import read_trials

LINE = "SPEAKER call 1 1.5 2.0 <NA> <NA> Zoë <NA> <NA>"


def run(capsys, *arguments):
    evaluate.main(["--json", *map(str, arguments)])
    rows = map(json.loads, capsys.readouterr().out.splitlines())
    return [{key: row[key]["value"] for key in row if key != "data"} for row in rows]


@pytest.mark.parametrize(
    "content",
    [
        LINE.encode(),
        f"{LINE}\r\n\r\n".encode("utf-8-sig"),
        f"{LINE}\n".encode("utf-16"),
        LINE.replace(" ", "\t").encode(),
        LINE.removesuffix(" <NA>").encode(),
        LINE.removesuffix(" <NA> <NA>").encode(),
        f";; note\nSPKR-INFO call 1 <NA> <NA> <NA> unknown Zoë <NA>\n  {LINE}".encode(),
    ],
)
def test_rttm_variants_read_alike(tmp_path, content):
    (tmp_path / "a.rttm").write_bytes(content)
    assert read_rttm(tmp_path / "a.rttm") == {"call": [Segment("Zoë", 1.5, 3.5)]}


def test_rttm_names_with_spaces_or_in_latin_1_stay_distinct(tmp_path):
    lines = [LINE.replace("Zoë", name) for name in ("Speaker 1", "Speaker 2", "Zoë", "Zoé")]
    (tmp_path / "a.rttm").write_bytes("\n".join(lines).encode("latin-1"))
    assert len({segment.speaker for segment in read_rttm(tmp_path / "a.rttm")["call"]}) == 4


@pytest.mark.parametrize("line", [LINE.replace("1.5", "x"), LINE.replace("2.0", "-1"), LINE[:18]])
def test_a_bad_rttm_line_is_named(tmp_path, line):
    (tmp_path / "a.rttm").write_text(f"{LINE}\n{line}")
    with pytest.raises(FloorcastError, match=r"a\.rttm, line 2"):
        read_rttm(tmp_path / "a.rttm")


def test_an_enrolment_cut_from_a_recording_is_not_scored(shared):
    plain, *personal = read_trials(shared / "data/vad-labelled/ami/dev00.rttm")
    assert plain.enrolment is None
    assert len(personal) == 2
    for trial in personal:
        cut = trial.samples[: 160 * len(trial.scored)].reshape(-1, 160)[~trial.scored]
        np.testing.assert_array_equal(cut.ravel(), trial.enrolment)
        assert (trial.target & ~trial.others)[~trial.scored].all()


def test_a_scene_scores_alike_as_digits_spans_and_rttm(shared, tmp_path, capsys):
    source = shared / "data/pvad-scenes"
    scene = json.loads((source / "scene00.json").read_text())
    for kind in ("spans", "rttm"):
        (tmp_path / kind).mkdir()
        shutil.copy(source / "scene00.mix.ogg", tmp_path / kind / "ana.ogg")
        shutil.copy(source / "scene00.enrol.ogg", tmp_path / kind / "ana.enrol.ogg")
    del scene["labels"]
    (tmp_path / "spans/ana.json").write_text(json.dumps(scene), "utf-8-sig")
    # Each stretch of another voice has its own name, so only Ana has enough speech to enrol.
    spans = [("ana", *span) for span in scene["target"]]
    spans += [(hop, hop, hop + 1) for span in scene["other"] for hop in range(*span)]
    (tmp_path / "rttm/ana.rttm").write_text(
        "".join(f"SPEAKER x 1 {a / 100} {(b - a) / 100} - - {who} - -\n" for who, a, b in spans)
    )
    digits, rttm, as_spans = run(capsys, source / "scene00.json", tmp_path)
    assert as_spans == pytest.approx(digits)
    assert {"ap", "false_alarms", "zeroed", "hold_p90", "speech_auc"} <= digits.keys()
    for key in ("ap", "false_alarms", "zeroed", "speech_auc"):
        assert rttm[key] == pytest.approx(digits[key])


def test_missing_labels_or_audio_are_named(tmp_path):
    with pytest.raises(FloorcastError, match="no RTTM files or labelled scenes"):
        evaluate.main([str(tmp_path)])
    (tmp_path / "a.rttm").write_text(LINE)
    with pytest.raises(FloorcastError, match="no recording named call"):
        evaluate.main([str(tmp_path)])


def test_the_table_shows_intervals(shared, capsys):
    evaluate.main([str(shared / "data/vad-labelled/ten")])
    assert " to 0.9" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("folder", "key", "floor"),
    [
        # What Silero scores there, alone on the meetings and with Resemblyzer on the others.
        ("pvad-meetings", "ap", 0.80),
        ("pvad-rooms", "ap", 0.79),
        ("pvad-scenes", "ap", 0.88),
        ("vad-labelled/ten", "speech_auc", 0.94),
        ("vad-labelled/ami", "speech_auc", 0.95),
    ],
)
def test_the_bundled_weights_beat_the_baselines(shared, capsys, folder, key, floor):
    (figures,) = run(capsys, shared / "data" / folder)
    assert figures[key] >= floor
