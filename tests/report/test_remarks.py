import json
from string import Formatter

import pytest
from markupsafe import escape

from benchmark.report.build import build_report
from benchmark.report.remarks import sentence, templates
from benchmark.runs.keys import Cell
from benchmark.runs.remark import remark
from benchmark.support.escape import latex_text, markdown_text
from tests.report.tables import kinds, predictions, prose, run_folder, values


@pytest.mark.parametrize("kind", templates())
def test_every_template_gives_a_sentence_with_all_its_values(kind):
    fields = {name: spec for _, name, spec, _ in Formatter().parse(templates()[kind][1]) if name}
    given = {
        name: 2 if spec not in ("", "all") else [f"<{name}>", "{braces}."] for name, spec in fields.items()
    }
    text = sentence(remark(kind, **given))
    assert text.endswith(".") and "\n" not in text
    assert all(f"<{name}> and {{braces}}" in text for name in given if given[name] != 2)


def test_a_template_takes_names_from_the_cells_and_cuts_a_long_list_short(monkeypatch):
    text = "{systems}; {pairings}; {corpora:all}; {n:#clip}; {x:score}; {x:gap}"
    monkeypatch.setitem(templates(), "new", ("note", text))
    cells = [Cell("u", "L", "z", corpus, "emotion", "uar") for corpus in "abcdefg"]
    assert sentence(remark("new", cells, n=1200, x=0.25)).split("; ") == [
        "u / L",
        "a from z, b from z, c from z, d from z, e from z and 2 more",
        "a, b, c, d, e, f and g",
        "1,200 clips",
        ".250",
        "+.250",
    ]


def test_every_format_has_each_remark_once_and_only_the_terminal_leaves_out_the_notes(tmp_path):
    table = predictions().assign(dominance=None)
    table["valence"] = 1 - table["valence"]
    corpora = {"source": {"synthetic": True}, "danish": {"warnings": ["Its <clips> are in the source."]}}
    report = build_report([run_folder(tmp_path / "run", table, corpora=corpora)], tmp_path / "out")
    sections = [templates()[each.kind][0] for each in report.remarks]
    assert set(sections) == {"warning", "mistake", "answer", "caveat", "note"}
    assert values(report, "corpus_warning", "corpora", "text") == [
        (["danish"], *corpora["danish"]["warnings"])
    ]
    page = (tmp_path / "out/report.html").read_text("utf-8")
    for each, section in zip(report.remarks, sections, strict=True):
        text = sentence(each)
        assert prose(report).count(text) == (section != "note")
        assert report.render("markdown").count(markdown_text(text)) == page.count(escape(text)) == 1
        assert latex_text(text) in report.render("latex")
        assert (text in report.caveats) == (section in ("mistake", "caveat"))
        assert (text in report.answer) == (section in ("mistake", "answer", "caveat"))
    as_data = json.loads(report.render("json"))["remarks"]
    assert [
        remark(row["kind"], (Cell(**cell) for cell in row["cells"]), **row["values"]) for row in as_data
    ] == report.remarks


def test_nothing_is_said_of_what_a_study_does_not_have(tmp_path):
    table = predictions(strategies=["ridge"], seeds=3, danish=(300, 10))
    table.loc[table["upstream"] == "small", list(table.filter(like="_pred"))] -= 0.2
    assert kinds(build_report([run_folder(tmp_path / "run", table, format=3, pairings=[])])) == {"best"}
