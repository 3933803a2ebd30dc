import pytest
from helpers import FAULTS, parse_conllu, run_cli

from gumun.korean.tagsets import derive_tag_columns


@pytest.mark.parametrize("xpos", ["NAP", "NAP+JKS", "nap+jko", "NAP+VCP+EF"])
def test_anonymized_text_is_proper_noun(xpos):
    assert derive_tag_columns(xpos) == ("PROPN", xpos.upper())


def test_convert_gives_modu_anonymized_name_propn():
    (sentence,) = parse_conllu(run_cli("convert", FAULTS / "modu-nap-tag.json").stdout)

    assert sentence[0]["upos"] == "PROPN"
