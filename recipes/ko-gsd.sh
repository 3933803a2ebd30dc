#!/usr/bin/env bash
# The bundled model `ko-gsd`, as WORK/ko-gsd. Each OPTION is passed to the first stage. It needs scikit-learn,
# and WORK/ko from recipes/ko.sh.
#
#     recipes/ko-gsd.sh DATA WORK [OPTION...]
set -euo pipefail
data=$1 work=$2
shift 2
source "$(dirname "$0")/joint.sh"

split_dev_set "$data/ud-gsd/current-dev.conllu" gsd 'NR % 3 == 0'
update_treebank gsd "$data/ud-gsd/r2.10-dev.conllu" "$data/ud-gsd/r2.10-train.conllu"
expand_ud_text gsd
files=("$gold/gsd-updated.conllu" "$gold/gsd-train.conllu")
gold_repeats='"gsd-updated.conllu"=6, "gsd-train.conllu"=8'
text_repeats='"news.conllu"=1.8, "statutes.conllu"=0.4, "wikipedia.conllu"=0.7'
train_mixed ko-gsd gsd gsd "${files[@]}" -- "${init_options[@]}" --epochs 7 \
    --set "training.repeats={gsd=0.45, $gold_repeats, $text_repeats}" "$@"
train_gold ko-gsd gsd "${files[@]}" -- --set training.batch_words=1500 --set 'training.repeats={"gsd-train.conllu"=2}'
