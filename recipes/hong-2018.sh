#!/usr/bin/env bash
# Hong et al. (2018), on your copy of the SPMRL 2014 Korean treebank, in CoNLL-X.
# Each OPTION is passed to `gumun train`.
#
#     recipes/hong-2018.sh TRAIN DEV TEST LANGUAGE_MODEL WORK [OPTION...]
#
# The paper's language model was trained on 115 million tokens of Wikipedia. Train yours first:
#     gumun pretrain lm TEXT --split-punctuation -o LANGUAGE_MODEL
# Its parsers start from GloVe vectors of morphemes: add --set encoder.vectors=FILE.
set -euo pipefail
source "$(dirname "$0")/score.sh"
train_file=$1 dev_file=$2 test_file=$3 language_model=$4 work=$5
shift 5

common_arguments=("$train_file" --dev "$dev_file" --resume --force --set encoder.morphemes=lstm --set training.kiwi_share=0)
gumun train "${common_arguments[@]}" -o "$work/baseline" --preset biaffine "$@"
gumun train "${common_arguments[@]}" -o "$work/koelmo" --preset koelmo \
    --set encoder.language_model="$language_model" "$@"
score_parser Biaffine "91.13 / 90.54" "$test_file" "$work/baseline"
score_parser "Biaffine with KoELMo" "91.39 / 90.79" "$test_file" "$work/koelmo"
