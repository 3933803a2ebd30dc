"""Operations on a whole corpus: validation, statistics, splitting and search."""
