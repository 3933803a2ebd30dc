"""Ordinary Korean, with which a pretrained transformer is checked before training and calibrated for int8."""

from gumun.arrays.strings import StringArray
from gumun.features.word_columns import WordColumns

_CALIBRATION_TEXT = """
어제 산 책을 동생이 읽고 있다. 시는 지난 3일 "낡은 다리(길이 120m)를 내년까지 고치겠다"고 밝혔다.
방은 좁았지만 역에서 가깝고 주인이 정말 친절해서 또 가고 싶어요! 그 말이 무슨 뜻인지 아는 사람은 많지 않았다.
"""
# FORM, LEMMA and XPOS of words that any Korean vocabulary covers.
_COMMON_WORDS = [
    ("나는", "나+는", "NP+JX"),
    ("오늘", "오늘", "NNG"),
    ("학교에서", "학교+에서", "NNG+JKB"),
    ("친구와", "친구+와", "NNG+JKB"),
    ("밥을", "밥+을", "NNG+JKO"),
    ("먹었다", "먹+었+다", "VV+EP+EF"),
    ("동생이", "동생+이", "NNG+JKS"),
    ("책을", "책+을", "NNG+JKO"),
    ("읽고", "읽+고", "VV+EC"),
    ("있다", "있+다", "VX+EF"),
]


def build_calibration_words() -> WordColumns:
    """Return running text that has no morphological analysis: each column holds the forms."""
    forms = StringArray.from_strings(_CALIBRATION_TEXT.split())
    return WordColumns(forms, forms, forms)


def build_common_words() -> WordColumns:
    return WordColumns(*map(StringArray.from_strings, zip(*_COMMON_WORDS, strict=True)))
