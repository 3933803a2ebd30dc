"""The document model: sentences, words, entities, frames and the columnar DocumentBatch."""
