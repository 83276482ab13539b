"""Small invented corpora in the true layouts of the paper's five, each with the traps of the real one.

Every tree opens with a few turns whose values the tests spell out, and is then filled with seeded ones.
"""

import shutil
import zlib

import numpy as np
import soundfile

CONSENSUS_HEADER = "FileName,EmoClass,EmoAct,EmoVal,EmoDom,SpkrID,Gender,Split_Set"
APPLE_DOUBLE = b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X\xff\xfe\n[\xb0"


def write_audio(path, rate=16_000, seconds=0.3, channels=1, subtype=None, level=0.5):
    """A noisy tone that is decided by the file's stem. `level` sets its loudness and pitch."""
    generator = np.random.default_rng(zlib.crc32(path.stem.encode()))
    time = np.arange(round(rate * seconds))[:, None] / rate
    tone = np.sin(2 * np.pi * (120 + 200 * level) * time)
    wave = (0.05 + 0.3 * level) * (tone + 0.2 * generator.standard_normal((len(time), channels)))
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, wave, rate, subtype)
    return path


def write_lines(path, lines, ending="\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(line + ending for line in lines).encode())
    return path


def _ratings(name, low, high):
    """Arousal, valence and dominance on a scale, and the arousal on 0..1."""
    arousal, valence, own = np.random.default_rng(zlib.crc32(name.encode())).random(3)
    return *(
        round(low + (high - low) * float(x), 2) for x in (arousal, valence, (arousal + own) / 2)
    ), arousal


def write_podcast(root, table="Labels/labels_consensus.csv", dev="Development", audio="Audios", filler=True):
    rows = [
        "MSP-PODCAST_9001_0007.wav,A,5.8,2.2,5.5,9017,Female,Train",
        "MSP-PODCAST_9001_0007_0002.wav,X,2.5,4.0,3.4,Unknown,Unknown,Train",
        "MSP-PODCAST_9002_0001.wav,O,1.0,7.0,4.0,Unknown,Unknown,Train",
        "MSP-PODCAST_9002_0002.wav,N,4.0,4.0,4.0,9018,Male,Train",  # has no audio
        "MSP-PODCAST_9002_0003.wav,N,4.0,4.0,4.0,9018,Male,Train",  # repeats a test clip
        f"MSP-PODCAST_9003_0001.wav,S,2.2,2.5,2.8,9019,Male,{dev}",  # 44.1 kHz
        f"MSP-PODCAST_9003_0002.wav,H,5.5,5.8,4.6,9019,Male,{dev}",  # converted to FLAC
        "MSP-PODCAST_9004_0001.wav,A,7.0,1.0,7.0,9020,Female,Test1",
        "MSP-PODCAST_9004_0002.wav,S,1.6,2.8,2.2,9020,Female,Test1",
        "MSP-PODCAST_9005_0001.wav,N,3.4,4.0,3.4,9020,Female,Test2",
        "MSP-PODCAST_9005_0002.wav,H,4.6,5.2,4.0,9021,Male,Test2",
    ]
    folder = root / audio
    for row in rows:
        write_audio(folder / row.partition(",")[0])
    (folder / "MSP-PODCAST_9002_0002.wav").unlink()
    shutil.copy(folder / "MSP-PODCAST_9004_0001.wav", folder / "MSP-PODCAST_9002_0003.wav")
    write_audio(folder / "MSP-PODCAST_9003_0001.wav", rate=44_100)
    (folder / "MSP-PODCAST_9003_0002.wav").unlink()
    write_audio(folder / "MSP-PODCAST_9003_0002.flac")
    write_audio(folder / "MSP-PODCAST_test3_9001.wav")
    for podcast, (split, clips) in enumerate([("Train", 29), (dev, 10), ("Test1", 58)] if filler else []):
        for turn in range(clips):
            name = f"MSP-PODCAST_910{podcast}_{turn:04}.wav"
            arousal, valence, dominance, level = _ratings(name, 1, 7)
            rows.append(f"{name},N,{arousal},{valence},{dominance},91{podcast}{turn % 5},Male,{split}")
            write_audio(folder / name, level=level)
    write_lines(root / table, [CONSENSUS_HEADER, *rows])
    write_lines((root / table).with_name("labels_detailed.csv"), ["FileName,EmoDetail", "x.wav,A:1.0; V:1.0"])
    old = root / "Previous_releases_information/previous_releases_info/v1.6/label/labels_concensus.csv"
    write_lines(old, [CONSENSUS_HEADER, "MSP-PODCAST_9001_0007.wav,N,4,4,4,1,Male,Train"])
    return root


def write_iemocap(root, ending="\n", filler=True):
    turns = [  # name, class, valence, arousal, dominance
        ("Ses01F_impro09_M900", "ang", 1.5, 4.5, 4.0),
        ("Ses01F_impro09_F900", "xxx", 5.5, 3.0, 3.0),
        ("Ses02M_impro09a_F900", "sad", 2.0, 2.5, 0.5),
        ("Ses03M_script09_1_M900", "hap", 4.0, 3.0, 2.5),
        ("Ses04F_script09_1b_M900", "neu", 3.0, 2.0, 2.0),
        ("Ses05M_impro09_F900", "exc", 5.0, 5.0, 3.5),
    ]
    levels = {}
    for turn in range(54 if filler else 0):
        name = f"Ses0{turn % 5 + 1}F_impro08_{'FM'[turn % 2]}{turn:03}"
        arousal, valence, dominance, levels[name] = _ratings(name, 1, 5)
        turns.append((name, "fru", valence, arousal, dominance))
    dialogs = {}
    for name, emotion, *ratings in turns:
        dialog = name.rpartition("_")[0]
        dialogs.setdefault(dialog, ["% [START_TIME - END_TIME] TURN_NAME EMOTION [V, A, D]", ""]).extend(
            [
                f"[4.1200 - 7.0350]\t{name}\t{emotion}\t[{', '.join(f'{x:.4f}' for x in ratings)}]",
                "C-E2:\tAnger;\t()",
                "A-E3:\tval 1; act 9; dom  4;\t(sounds [1, 2, 3])",
                "A-M1:\tval 2; act 4; dom  ;\t()",
                "",
            ]
        )
        write_audio(root / f"Session{name[4]}/sentences/wav/{dialog}/{name}.wav", level=levels.get(name, 0.5))
    for dialog, lines in dialogs.items():
        folder = root / f"Session{dialog[4]}/dialog"
        write_lines(folder / f"EmoEvaluation/{dialog}.txt", lines, ending)
        write_lines(folder / f"EmoEvaluation/Attribute/{dialog}_e3_atr.txt", lines, ending)
        (folder / f"EmoEvaluation/._{dialog}.txt").write_bytes(APPLE_DOUBLE)
        write_audio(folder / f"wav/{dialog}.wav", channels=2)
    (root / "Session1/sentences/wav/Ses01F_impro09/._Ses01F_impro09_M900.wav").write_bytes(APPLE_DOUBLE)
    return root


def write_improv(root, table="Evaluation.txt", audio="Audio", ending="\n", filler=True):
    turns = [  # name, class, activation (1 is active), valence, dominance
        ("S21A-F02-S-FM01", "A", 1.8, 1.6, 4.2),
        ("S05S-M02-P-MF03", "X", 4.4, 2.4, "NaN"),
        ("S04H-M03-T-FM02", "S", 5.0, 2.0, 2.0),
        ("S01N-F04-R-FF01", "N", 3.0, 3.0, 3.0),
        ("S02A-M06-S-MF01", "A", 1.0, 1.0, 5.0),
    ]
    levels = {}
    for turn in range(71 if filler else 0):
        name = f"S20H-{'FM'[turn % 2]}0{turn % 3 + (1 if turn < 57 else 4)}-S-FM{turn:02}"
        arousal, valence, dominance, levels[name] = _ratings(name, 1, 5)
        turns.append((name, "N", round(6 - arousal, 2), valence, dominance))
    lines = []
    for name, emotion, activation, valence, dominance in turns:
        lines += [
            f"UTD-IMPROV-{name}.avi; {emotion}; A:{activation:f}; V:{valence:f}; D:{dominance} ; N:3.800000;",
            "rater01-p1; Angry; Angry,Other(tense; A:1); A:2.000000; V:2.000000; D:NaN; N:NaN;",
            "",
        ]
        sentence, speaker, kind, _ = name.split("-")
        file = root / audio / f"session{speaker[2]}/{sentence}/{kind}/MSP-IMPROV-{name}.wav"
        write_audio(file, rate=44_100, level=levels.get(name, 0.5))
    write_lines(root / table, lines, ending)
    return root


def write_vam_manifest(root):
    rows = [
        "wav/a.wav;007;0,5;-1;0",
        "wav/b.wav;007;-0,5;0;1",
        "wav/c.wav;8;1;-0,5;0,5",
        "wav/d.wav;8;0;1;-1",
    ]
    for row in rows:
        write_audio(root / row.partition(";")[0])
    write_lines(root / "manifest.csv", ["\ufeffPath;Speaker;Activation;Valence;Dominance", *rows], "\r\n")
    return root


def write_vam(root, filler=True):
    """Valence, activation and dominance, in each way that the release may write them."""
    clips = [
        ("01001", " -1.0000000e+000  5.0000000e-001  0.0000000e+000", 0.5),
        ("01002", "0\t-0,5\t1", 0.5),
        ("20001", "-0.5,1,0.5", 0.5),
        ("20002", "1; 0; -1", 0.5),
    ]
    for turn in range(16 if filler else 0):
        arousal, valence, dominance, level = _ratings(name := f"1{turn % 4}{turn:03}", -1, 1)
        clips.append((name, f"{valence} {arousal} {dominance}", level))
    for name, ratings, level in clips:
        wav = write_audio(root / f"data/Sprecher{name[:2]}/Satz{name}.wav", level=level)
        write_lines(wav.with_suffix(".ewe"), [ratings], "\r\n")
        write_lines(wav.with_suffix(".eva"), ["0 0 0"] * 6)
    (root / "data/Sprecher01/._Satz01001.ewe").write_bytes(APPLE_DOUBLE)
    return root


def write_whiser(root, audio="Annotation_wav_files", filler=True):
    turns = [
        ("999-001.1-2_7.wav", 3.4, 4.0, 4.6, 0.5),
        ("999-001.1-2_8.wav", 2.2, 5.5, 1.0, 0.5),  # 22.05 kHz
        ("rmn_e999a_01.1-2_45.wav", 4.6, 2.5, 7.0, 0.5),
        ("rmn_e999a_02.1-2_1.wav", 5.2, 2.8, 5.8, 0.5),  # repeats the one before
        ("rmn_e999b.1-2_3.wav", 1.0, 4.0, 2.2, 0.5),
    ]
    names = [f"rmn_e998a_{turn % 5}.1-2_{turn}.wav" for turn in range(15 if filler else 0)]
    turns += [(name, *_ratings(name, 1, 7)) for name in names]
    for name, *_, level in turns:
        write_audio(
            root / audio / name, 22_050 if name == turns[1][0] else 44_100, subtype="FLOAT", level=level
        )
    shutil.copy(root / audio / turns[2][0], root / audio / turns[3][0])
    rows = [f"{name},N,{a},{v},{d},Unknown,Unknown,NA" for name, a, v, d, _ in turns]
    write_lines(root / "Labels/labels_consensus.csv", [CONSENSUS_HEADER, *rows])
    return root


def write_all(data):
    """All five, as they unpack. Test sets have 60 clips, or 20 for VAM and WHiSER."""
    write_podcast(data / "MSP-PODCAST-Publish-1.12")
    write_iemocap(data / "IEMOCAP_full_release")
    write_improv(data / "MSP-IMPROV")
    (data / "MSP-IMPROV.zip").touch()
    write_vam(data / "VAM-Audio")
    write_whiser(data / "WHiSER-main")
    return data
