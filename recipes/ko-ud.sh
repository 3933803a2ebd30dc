#!/usr/bin/env bash
# The bundled model `ko-ud`, as WORK/ko-ud. Each OPTION is passed to the first stage. It needs scikit-learn,
# and WORK/ko from recipes/ko.sh.
#
#     recipes/ko-ud.sh DATA WORK [OPTION...]
set -euo pipefail
data=$1 work=$2
shift 2
source "$(dirname "$0")/joint.sh"

# The teacher did not train on these two documents.
split_dev_set "$data/ud-kaist/current-dev.conllu" kaist '/sent_id = MH2_(0149|0209)-/'
update_treebank kaist "$data/ud-kaist/r2.2-dev.conllu" "$data/ud-kaist/r2.2-train.conllu"
expand_ud_text kaist
files=("$gold/kaist-updated.conllu" "$gold/kaist-train.conllu")
gold_repeats='"kaist-updated.conllu"=3, "kaist-train.conllu"=5'
text_repeats='"reviews.conllu"=0.5, "headlines.conllu"=0.5, "dialogue.conllu"=0.8, "wikipedia.conllu"=0.9'
train_mixed ko-ud kaist kaist "${files[@]}" -- "${init_options[@]}" --epochs 10 \
    --set "training.repeats={kaist=0.3, $gold_repeats, $text_repeats}" "$@"
train_gold ko-ud kaist "${files[@]}" -- --epochs 2 --set 'training.repeats={"kaist-train.conllu"=2}'
