"""Random damage for the fuzz tests of the readers."""

FRAGMENTS = ["", "", *'\t\n ()[]{}"/+;:|<-09_#가\0²\x0b😀', "\n\n", "-1", "9" * 30, "B-", "null", "1.1", "\\ud800"]


def mutate_text(text, rng):
    """Replace up to four random spans of `text` with fragments of corpus syntax."""
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(text) + 1)
        text = text[:start] + rng.choice(FRAGMENTS) + text[start + rng.choice([0, 0, 1, 1, 2, 30]) :]
    return text
