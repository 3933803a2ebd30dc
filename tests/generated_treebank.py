"""Random Sejong-style records with contractions, nested quotations and parentheticals."""

import random
from typing import NamedTuple

# Each leaf is its surface form, its label and its morphemes.
LEAVES = [
    ("했다", "VP", "하/VV + 았/EP + 다/EF"), ("됐고", "VP", "되/VV + 었/EP + 고/EC"), ("줘", "VP", "주/VX + 어/EC"),
    ("도와", "VP", "돕/VV + 아/EC"), ("몰랐던", "VP_MOD", "모르/VV + 았/EP + 던/ETM"), ("써", "VP", "쓰/VV + 어/EC"),
    ("들으면", "VP", "듣/VV + 으면/EC"), ("파란", "VP_MOD", "파랗/VA + ᆫ/ETM"), ("살", "VP_MOD", "살/VV + ᆯ/ETM"),
    ("난", "NP_SBJ", "나/NP + ᆫ/JX"), ("게", "NP_SBJ", "것/NNB + 이/JKS"), ("뭘", "NP_OBJ", "무엇/NP + 을/JKO"),
    ("거야", "VNP", "것/NNB + 이/VCP + 야/EF"), ("학교에서", "NP_AJT", "학교/NNG + 에서/JKB"), ("수", "NP_SBJ", "수/NNB"),
    ("있다", "VP", "있/VX + 다/EF"), ("1일", "NP", "1/SN + 일/NNB"), ("사과와", "NP_CNJ", "사과/NNG + 와/JC"),
    ("그", "DP", "그/MM"), ("서울", "NP", "서울/NNP"), ("배·감을,", "NP_OBJ", "배/NNG + ·/SP + 감/NNG + 을/JKO + ,/SP"),
    ("이어져", "VP", "잇/VV + 어/EC + 지/VX + 어/EC"), ("쌀(3㎏)은", "NP", "쌀/NNG + (/SS + 3/SN + ㎏/SW + )/SS + 은/JX"),
]  # fmt: skip


class Eojeol(NamedTuple):
    form: str
    morphemes: list[str]


def concatenate_without_space(left, right):
    joined = Eojeol(left[-1].form + right[0].form, left[-1].morphemes + right[0].morphemes)
    return [*left[:-1], joined, *right[1:]]


def enclose_phrase(tree, label, eojeols, brackets):
    opening, closing = brackets
    tree = f"({label} (L {opening}/SS) ({label} {tree} (R {closing}/SS)))"
    eojeols = concatenate_without_space([Eojeol(opening, [opening])], eojeols)
    return tree, concatenate_without_space(eojeols, [Eojeol(closing, [closing])])


def generate_phrase(rng, depth):
    """Return a tree, its label and its eojeols."""
    if not depth or rng.random() < 0.15:
        form, label, leaf = rng.choice(LEAVES)
        morphemes = [morpheme.rpartition("/")[0] for morpheme in leaf.split(" + ")]
        return f"({label} {leaf})", label, [Eojeol(form, morphemes)]
    tree, label, eojeols = generate_phrase(rng, depth - 1)
    choice = rng.random()
    if choice < 0.7:
        right_tree, label, right_eojeols = generate_phrase(rng, depth - 1)
        return f"({label} {tree} {right_tree})", label, eojeols + right_eojeols
    if choice < 0.85:
        tree, eojeols = enclose_phrase(tree, label, eojeols, rng.choice(['""', "''", "‘’", "<>"]))
    else:
        inner_tree, _, inner_eojeols = generate_phrase(rng, depth - 1)
        parenthetical, inner_eojeols = enclose_phrase(inner_tree, "NP_PRN", inner_eojeols, "()")
        tree = f"({label} {tree} {parenthetical})"
        eojeols = concatenate_without_space(eojeols, inner_eojeols)
    return f"(NP_OBJ {tree} (X_OBJ 를/JKO))", "NP_OBJ", concatenate_without_space(eojeols, [Eojeol("를", ["를"])])


def add_typo(form, rng):
    """Change the vowel or the final consonant of one syllable."""
    index = rng.choice([index for index, character in enumerate(form) if "가" <= character <= "힣"])
    return form[:index] + chr(ord(form[index]) + rng.choice([1, 28])) + form[index + 1 :]


def generate_treebank(record_count, typo_probability=0.0):
    """Return the text of the records, and the expected LEMMA column of each."""
    rng = random.Random(3)
    records = []
    lemma_columns = []
    for _ in range(record_count):
        tree, _, eojeols = generate_phrase(rng, 4)
        forms = [eojeol.form for eojeol in eojeols]
        if len(forms) > 2 and rng.random() < typo_probability:
            index = rng.randrange(len(forms))
            forms[index] = add_typo(forms[index], rng)
        records.append(f"; {' '.join(forms)}\n{tree}\n")
        lemmas = ["+".join(eojeol.morphemes) for eojeol in eojeols]
        lemma_columns.append([lemma.translate({0x11AB: "ㄴ", 0x11AF: "ㄹ"}) for lemma in lemmas])
    return "".join(records), lemma_columns
