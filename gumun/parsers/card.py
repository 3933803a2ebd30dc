"""The model card of a trained parser."""

from gumun.model_store.model_card import format_header, format_inline_code, format_provenance, format_score_table
from gumun.parsers.config import ParserConfig, TreebankConfig


def format_parser_card(config: ParserConfig) -> str:
    facts = [f"Tag sets: {', '.join(config.tag_sets)}"]
    facts += format_provenance(config.settings.encoder, config.init, config.teacher, config.unlabelled)
    fact_list = "\n".join(f"- {fact}" for fact in facts)
    treebank_sections = "\n".join(map(_format_treebank_section, config.treebanks))
    return f"""{format_header("A Korean dependency parser", "parse", config)}
{fact_list}

{treebank_sections}
## Scores

These are for epoch {config.best_epoch}, which they selected, with gold tokens. Punctuation counts and label
subtypes do not. "Kiwi" is from word forms alone; the others use the file's own morphology.

{format_score_table(config.dev_scores)}"""


def _format_treebank_section(treebank: TreebankConfig) -> str:
    tokens = "whole eojeols" if treebank.tokenization == "eojeol" else "punctuation split from its word"
    return f"""## Treebank {format_inline_code(treebank.name)}

- Training data: {treebank.train}
- Dev data: {treebank.dev}
- Trees: {treebank.constraint}, with {len(treebank.labels)} labels
- Tokens: {tokens}
"""
