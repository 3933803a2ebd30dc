import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from helpers import EXAMPLES, build_conllu_record, run_cli
from rich.cells import cell_len

from gumun.document.entities import Entity, Passage
from gumun.document.sentence import Sentence, Word
from gumun.visualization.figure import MAX_HORIZONTAL_WIDTH
from gumun.visualization.spans import HighlightedSpans

SCRIPT = "<script>document.title='run'</script>"
MARKUP_RECORD = build_conllu_record(f"{SCRIPT} 2 <b>", "&amp;\x1b 0 root", comments=["# sent_id = <i>"])


def parse_svg(*arguments):
    return ElementTree.fromstring(run_cli("show", *arguments, "--svg", "-").stdout)


def build_right_branching_tree(word_count):
    return f"; {'책 ' * word_count}\n" + "(NP (NP 책/NNG) " * (word_count - 1) + "(NP 책/NNG)" + ")" * (word_count - 1)


def test_dependency_tree_text(write_file):
    path = write_file(build_conllu_record("나는 3 NP_SBJ", "TV를 3 NP_OBJ", "본다 0 VP", ". 3 R"))

    assert run_cli("show", path).stdout == (
        "1.  나는 TV를 본다 .\n\n"
        "┌───>  1  나는  NP_SBJ  3\n"
        "│ ┌─>  2  TV를  NP_OBJ  3\n"
        "└─┼─●  3  본다  VP      0\n"
        "  └─>  4  .     R       3\n\n"
    )


def test_phrase_tree_text(write_file):
    path = write_file("; 눈이 온다\n(S (NP_SBJ 눈/NNG + 이/JKS) (VP 오/VV + ㄴ다/EF))\n")

    assert run_cli("show", path, "--tree", "phrase").stdout.splitlines()[2:-1] == [
        "              S",
        "       ┌──────┴───────┐",
        "    NP_SBJ           VP",
        "       │              │",
        " 눈/NNG+이/JKS  오/VV+ㄴ다/EF",
    ]


def test_phrase_label_is_centered_over_hangul_leaf():
    lines = run_cli("show", EXAMPLES, "-n", 1, "--tree", "phrase").stdout.splitlines()[1:]

    def find_center(text):
        line = next(line for line in lines if text in line)
        return cell_len(line[: line.index(text)]) + cell_len(text) / 2

    assert abs(find_center("NP_OBJ") - find_center("창문/NNG+을/JKO")) <= 1


def test_wide_phrase_tree_has_one_node_per_row(write_file):
    path = write_file(build_right_branching_tree(400))

    assert run_cli("show", path, "--tree", "phrase").stdout.count("NP  책/NNG\n") == 400
    assert run_cli("show", path, "--tree", "phrase", "--svg", "-").stdout.count(">책/NNG<") == 400


def test_phrase_tree_requires_bracket_file(write_file):
    result = run_cli("show", write_file(MARKUP_RECORD), "--tree", "phrase", status=1)

    assert "--tree phrase requires a bracket file" in result.stderr


@pytest.mark.parametrize("word_count", [3, 15, 25, 60])
def test_figures_fit_page_width(write_file, word_count):
    page = run_cli("show", write_file(build_right_branching_tree(word_count)), "--html", "-").stdout

    widths = [int(width) for width in re.findall(r'viewBox="0 0 (\d+)', page)]
    assert len(widths) == 2
    assert max(widths) <= MAX_HORIZONTAL_WIDTH + 16
    assert page.count('class="tip"') == word_count
    assert "svg { max-width: 100%" in page


def test_sentences_are_selected_by_id_or_number():
    output = run_cli("show", EXAMPLES, "--id", "treebank-9", "-n", "2-3,120").stdout

    assert re.findall(r"treebank-(\d+)", output) == ["2", "3", "9", "120"]


@pytest.mark.parametrize(
    ("options", "expected_message"), [(["--id", "x"], "no sentence has the id 'x'"), (["-n", 121], "the input has 120")]
)
def test_missing_sentence_is_an_error(options, expected_message):
    assert expected_message in run_cli("show", EXAMPLES, *options, status=1).stderr


@pytest.mark.parametrize("form", ["a", "가" * 30])
def test_invalid_tree_is_displayed(write_file, form):
    path = write_file(build_conllu_record(*(f"{form} {head} x" for head in (2, 1, 3, 9, "_"))))

    assert run_cli("show", path).stdout.count("?") == 3
    assert len(parse_svg(path).findall(".//*[@class='arc']")) == 2


def test_markup_and_control_characters_are_escaped(write_file):
    path = write_file(MARKUP_RECORD)

    assert {SCRIPT, "<b>", "&amp;\ufffd"} <= {element.text for element in parse_svg(path).iter()}
    assert "\x1b" not in run_cli("show", path).stdout


def test_colored_entities_have_only_style_escapes():
    spans = HighlightedSpans.from_passage(Passage("김\x1b[2J이", [Entity(0, 2, "PS")]))

    assert spans.render_text("1.", 80, use_color=True) == "1.\n\x1b[1;36m<김\ufffd:PS>\x1b[0m[2J이\n"


def test_notebook_displays_sentence_as_svg():
    svg = ElementTree.fromstring(Sentence([Word("온다", head=0, deprel="VP")])._repr_svg_())

    assert {"온다", "VP"} <= {element.text for element in svg.iter()}


class PageContents(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags = set()
        self.attribute_names = set()
        self.texts = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attribute_names |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.texts.append(data)


def dump_dom_with_chromium(page_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    flags = ["--headless", "--no-first-run", f"--user-data-dir={page_path.parent / 'profile'}"]
    flags += [f"--disable-{name}" for name in ("gpu", "quic", "sync", "background-networking", "component-update")]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [chromium, *flags, "--dump-dom", page_path.as_uri()]
    return subprocess.run(command, capture_output=True, check=True).stdout.decode()


@pytest.mark.parametrize("command", ["show", "evaluate"])
@pytest.mark.parametrize("uses_browser", [False, True])
def test_page_is_self_contained_and_escaped(write_file, tmp_path, command, uses_browser):
    input_paths = [write_file(MARKUP_RECORD)]
    if command == "evaluate":
        input_paths.append(write_file(MARKUP_RECORD.replace("<b>", "<u>"), "<s>.conllu"))
    page_path = tmp_path / "page.html"

    run_cli(command, *input_paths, "--html", page_path)

    page = PageContents(dump_dom_with_chromium(page_path) if uses_browser else page_path.read_text("utf-8"))
    assert SCRIPT in page.texts
    assert "svg" in page.tags
    assert not page.tags & {"script", "b", "i", "u", "s", "link", "img"}
    assert not page.attribute_names & {"src", "href"}
