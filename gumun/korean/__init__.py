"""Korean tag sets, jamo, tokenization, sentence segmentation and the Kiwi adapter."""
