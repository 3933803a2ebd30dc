"""One sentence in each dependency format."""

import json

CONLLU_ROWS = (
    "1\t1+1은\t1+++1+은\tNUM\tSN+SW+SN+JX\t_\t2\tNP_SBJ\t_\t_\n2\t좋다.\t좋+다+.\tADJ\tVA+EF+SF\t_\t0\tVP\t_\t_\n\n"
)
CONLLU = f"# sent_id = s1\n# text = 1+1은 좋다.\n{CONLLU_ROWS}"
KLUE = (
    "## 토큰, 레이블 구분자 : \\t\n## 칼럼명 : INDEX\tWORD_FORM\tLEMMA\tPOS\tHEAD\tDEPREL\n## s1\t1+1은 좋다.\n"
    "1\t1+1은\t1 + 1 은\tSN+SW+SN+JX\t2\tNP_SBJ\n2\t좋다.\t좋 다 .\tVA+EF+SF\t0\tVP\n"
)
_MORPHEMES = [("1", "SN", 1), ("+", "SW", 1), ("1", "SN", 1), ("은", "JX", 1), ("좋", "VA", 2), ("다", "EF", 2), (".", "SF", 2)]  # fmt: skip
_MODU_SENTENCE = {
    "id": "s1",
    "form": "1+1은 좋다.",
    "word": [{"id": 1, "form": "1+1은"}, {"id": 2, "form": "좋다."}],
    "morpheme": [{"form": form, "label": tag, "word_id": word_id} for form, tag, word_id in _MORPHEMES],
    "DP": [{"word_id": 1, "head": 2, "label": "NP_SBJ"}, {"word_id": 2, "head": -1, "label": "VP"}],
}
_ETRI_SENTENCE = {
    "text": " 1+1은 좋다.",
    "morp": [{"id": index, "lemma": form, "type": tag} for index, (form, tag, _) in enumerate(_MORPHEMES)],
    "word": [{"id": 0, "text": "1+1은", "begin": 0, "end": 3}, {"id": 1, "text": "좋다.", "begin": 4, "end": 6}],
    "dependency": [{"id": 0, "head": 1.0, "label": "NP_SBJ"}, {"id": 1, "head": -1, "label": "VP"}],
}
SAMPLES = {
    "conllu": CONLLU,
    "conllx": CONLLU_ROWS,
    "conllx-phead": CONLLU_ROWS.replace("NP_SBJ\t_\t_", "NP_SBJ\t2\tNP_SBJ"),
    "klue": KLUE,
    "modu": json.dumps({"document": [{"id": "s", "sentence": [_MODU_SENTENCE]}]}, ensure_ascii=False, indent=1),
    "etri": json.dumps({"sentence": [_ETRI_SENTENCE]}, ensure_ascii=False, indent=1),
    "etri-response": json.dumps({"result": 0, "return_object": {"sentence": [_ETRI_SENTENCE]}}, ensure_ascii=False),
    "etri-list": json.dumps([{"sentence": [_ETRI_SENTENCE]}], ensure_ascii=False),
}
