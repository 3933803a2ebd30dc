#!/usr/bin/env bash
# Choi and Lee (2021), on your copy of the Sejong treebank's bracket files. Each OPTION is passed to `gumun train`.
#
#     recipes/choi-lee-2021-sejong.sh SEJONG WORK [OPTION...]
#
# The paper trains on 53,842 sentences and tests on 5,817, which it does not list. This splits at random in that
# ratio, and holds a dev set out of the training set. With a directory of KorBERT that transformers can load, add
# --set encoder.name=DIRECTORY --set encoder.pieces_of=tagged-morphemes.
set -euo pipefail
source "$(dirname "$0")/score.sh"
sejong=$1 work=$2
shift 2
mkdir -p "$work"

gumun convert "$sejong" -o "$work/all.conllu" --rejects "$work/rejects.txt"
gumun split "$work/all.conllu" -o "$work" --ratio 53842:0:5817
gumun train "$work/train.conllu" -o "$work/model" --resume --force \
    --preset stack-pointer-gat --set training.kiwi_share=0 --set training.held_out=0.02 "$@"
score_parser Sejong "see its Table 6" "$work/test.conllu" "$work/model" --beam 10
