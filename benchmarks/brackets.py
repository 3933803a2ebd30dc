"""Head-final projective dependency trees as Sejong-style bracket records: the inverse of `--heads rightmost`."""

from typing import NamedTuple

from gumun import Sentence
from gumun.korean.tagsets import pair_morphemes


class _Subtree(NamedTuple):
    head: int | None
    label: str
    text: str


def format_bracket_record(sentence: Sentence) -> str:
    """Attach each word's dependents from the nearest outward. A predicate phrase that has its subject is an S."""
    stack: list[_Subtree] = []
    for word_id, word in enumerate(sentence.words, 1):
        leaf = " + ".join(f"{form}/{tag}" for form, tag in pair_morphemes(word.form, word.lemma, word.xpos))
        label = word.deprel
        text = f"({label} {leaf})"
        while stack and stack[-1].head == word_id:
            dependent = stack.pop()
            if dependent.label.endswith("_SBJ") and label.startswith(("VP", "VNP")):
                _, separator, function = label.partition("_")
                label = f"S{separator}{function}"
            text = f"({label} {dependent.text}\n\t{text})"
        stack.append(_Subtree(word.head, label, text))
    [tree] = stack
    return f"; {sentence.text}\n{tree.text}\n"
