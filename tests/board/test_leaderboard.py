"""The command, its formats and its page."""

import csv
import html
import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from rich.cells import cell_len

import benchmark
from benchmark.board.entry import SHIPPED, Cost
from tests.board.made_up import SUITE, entry

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
ODD = "=1|<img src=x>\x1b[2J\n[red]\\input{x}%\u202e語"
TEXTS = ("command", "upstream", "checkpoint", "revision", "plugin", "strategy", "precision")


@pytest.fixture
def given(monkeypatch):
    """Three shipped entries, and the files of two more."""
    Path("shipped").mkdir()
    monkeypatch.setattr("benchmark.board.leaderboard.SHIPPED", Path("shipped"))
    monkeypatch.setattr("benchmark.board.leaderboard.shipped_suite", lambda: SUITE)
    entries = {
        "shipped/a": entry("large", 0.8, cost=Cost(parameters=10**8, time=20)),
        "shipped/b": entry("small", 0.3, cost=Cost(parameters=0, time=0.1)),
        "shipped/c": entry("untimed", 0.6),
        "odd": entry(ODD, 0.5, cost=Cost(time=2, device=ODD), trained_on=[ODD], **dict.fromkeys(TEXTS, ODD)),
        "part": entry("part" * 15, 0.9, without=["two, heard"], lacks=["crema_d"], cost=Cost(time=0.01)),
    }
    for name, made in entries.items():
        Path(f"{name}.json").write_text(made.to_json())
    return ["odd.json", "part.json"]


def test_the_csv_and_the_json_have_a_row_for_each_entry(cli, given):
    status, printed, _ = cli("leaderboard", *given, "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(printed)))
    assert status == 0 and [row["place"] for row in rows] == ["1", "2", "3", "4", ""]
    assert [row["name"][:4] for row in rows] == ["larg", "unti", "'=1|", "smal", "part"]
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    document = json.loads(cli("leaderboard", *given, "--format", "json")[1])
    scores = [each["score"] for each in document["entries"]]
    assert [float(row["score"]) if row["score"] else None for row in rows] == scores and scores[-1] is None
    assert benchmark.leaderboard(given).table["score"].tolist()[:4] == sorted(scores[:4], reverse=True)
    assert [len(each["tests"]) for each in document["given"]] == [4, 4]


@pytest.mark.parametrize("format", ["terminal", "markdown", "csv", "json", "latex"])
def test_no_format_passes_on_a_control_code(given, format):
    assert benchmark.leaderboard(given).render(format).replace("\n", "").isprintable()


def test_markup_in_a_name_stays_text(given):
    board = benchmark.leaderboard(given)
    assert not re.search(r"(?<!\\)(<img|\[red)|=1\|", board.render("markdown"))
    assert r"\input{x" not in board.render("latex")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdfLaTeX")
def test_the_latex_compiles(given):
    Path("board.tex").write_text(benchmark.leaderboard(given).render("latex"), "utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "board.tex"], check=True)


def test_an_entry_has_one_line_in_80_columns(given):
    lines = benchmark.leaderboard(given).render().splitlines()
    assert max(map(cell_len, lines)) <= 80 and lines.index("") == 7


def test_a_bad_entry_stops_the_command_before_it_writes(cli, given):
    Path("bad.json").write_text(json.dumps({"format": 1, "suite": 1, ODD: 0}))
    for name in "bad.json", "absent.json", "shipped":
        status, printed, error = cli("leaderboard", *given, name, "--out", "site")
        assert (status, printed) == (2, "") and name in error and "\x1b" not in error
    assert not Path("site").exists()


PROBE = """<iframe src="site/index.html" width="360" height="700" onload="
  const page = this.contentDocument, found = {orders: []};
  const places = () => [...page.querySelectorAll('#board .place')].map(each => each.textContent[0]).join('');
  const time = [...page.querySelectorAll('button')].find(each => each.textContent.startsWith('Time'));
  for (const button of [time, time, page.querySelector('button')]) {
    button.click();
    found.orders.push(places());
  }
  for (const each of page.querySelectorAll('details')) each.open = true;
  found.spills = page.documentElement.scrollWidth > page.documentElement.clientWidth;
  found.images = page.images.length;
  const dots = [...page.querySelector('svg').querySelectorAll('circle')];
  found.points = dots.map(dot => [dot.cx.baseVal.value, dot.cy.baseVal.value]);
  document.body.textContent = JSON.stringify(found)"></iframe>"""


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_on_a_phone_the_page_fits_sorts_plots_and_shows_names_as_text(cli, given, tmp_path):
    cli("leaderboard", *given, "--out", "site")
    assert [path.name for path in Path("site").iterdir()] == ["index.html"]
    Path("probe.html").write_text(PROBE)
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    flags += ["--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}"]
    command = [CHROMIUM, *flags, (tmp_path / "probe.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    found = json.loads(html.unescape(re.search("<body>(.*)</body>", dom)[1]))
    assert found["orders"] == ["4312-", "1342-", "1234-"] and not found["spills"] and not found["images"]
    (x_20, y_20), (x_2, y_2), (x_tenth, y_tenth) = found["points"]
    assert y_20 < y_2 < y_tenth and (x_2 - x_tenth) / (x_20 - x_2) == pytest.approx(1.301, abs=0.01)


def test_the_shipped_board_needs_nothing_slow_and_no_store(store_folder):
    code = """
import sys, benchmark, benchmark.cli
print(benchmark.leaderboard(out="site").render("csv"), end="")
assert not {"torch", "pandas", "matplotlib", "scipy.stats", "requests"} & set(sys.modules)
"""
    printed = subprocess.run(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    rows = list(csv.DictReader(io.StringIO(printed)))
    assert len(rows) == len(list(SHIPPED.glob("*.json"))) > 0 and all(row["place"] for row in rows)
    assert not any(store_folder.iterdir())
