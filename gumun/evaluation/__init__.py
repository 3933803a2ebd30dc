"""Every metric: attachment, the CoNLL 2018 metrics, morphemes, entities and semantic roles."""
