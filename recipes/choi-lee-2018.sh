#!/usr/bin/env bash
# Choi and Lee (2018), on your copy of the Sejong treebank's bracket files. Each OPTION is passed to `gumun train`.
#
#     recipes/choi-lee-2018.sh SEJONG WORK [OPTION...]
#
# The paper does not list its 1,000 dev and 1,000 test sentences, so these are a different random sample. It starts
# from vectors of Wikipedia and Namuwiki: add --set encoder.vectors=DIRECTORY, from `gumun pretrain vectors`.
set -euo pipefail
source "$(dirname "$0")/score.sh"
sejong=$1 work=$2
shift 2
mkdir -p "$work"

# run_experiment NAME HEAD_RULES CHILD_ORDER PUBLISHED_SCORES [OPTION...]
run_experiment() {
    local name=$1 head_rules=$2 child_order=$3 published_scores=$4 directory=$work/$1
    shift 4
    gumun convert "$sejong" --heads "$head_rules" -o "$directory.conllu" --rejects "$directory.rejects"
    gumun split "$directory.conllu" -o "$directory" --dev 1000 --test 1000 --min-words 2 --max-words 50
    gumun train "$directory/train.conllu" --dev "$directory/dev.conllu" -o "$directory/model" --resume --force \
        --preset stack-pointer --set decoder.order="$child_order" --set training.kiwi_share=0 "$@"
    score_parser "$name, $child_order" "$published_scores" "$directory/test.conllu" "$directory/model" --beam 10
}

run_experiment Set-A rigid left-to-right "92.65 / 91.35" "$@"
run_experiment Set-B non-rigid inside-out "92.13 / 90.91" "$@"
