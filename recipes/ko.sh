#!/usr/bin/env bash
# The bundled model `ko`, as WORK/ko. Each OPTION is passed to the first stage. See also recipes/bundle.sh.
#
#     recipes/ko.sh DATA WORK [OPTION...]
set -euo pipefail
data=$1 work=$2
shift 2
source "$(dirname "$0")/joint.sh"

for partition in train dev; do
    [ -f "$gold/klue-$partition.conllu" ] || gumun convert "$data/klue-dp/$partition.tsv" -o "$gold/klue-$partition.conllu"
done
expand_text sejong "$gold/klue-dev.conllu" "" news headlines reviews dialogue statutes treebanks wikipedia
repeats='klue=0.25, "klue-train.conllu"=18, "news.conllu"=1.8, "statutes.conllu"=0.6, "wikipedia.conllu"=0.8'
train_mixed ko klue sejong "$gold/klue-train.conllu" -- --epochs 8 --set "training.repeats={$repeats}" "$@"
train_gold ko klue "$gold/klue-train.conllu" -- --set training.batch_words=1000
