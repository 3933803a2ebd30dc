#!/usr/bin/env bash
# A parser like the teacher of DATA/model-labelled, as WORK/teacher: XLM-R large with frozen subword embeddings, under
# one BiLSTM layer, with a decoder for each of KLUE-DP, Kaist, GSD and KSL. It reads no morphology. It needs a GPU and
# scikit-learn. Each OPTION is passed to `gumun train`.
#
#     recipes/teacher.sh DATA WORK [OPTION...]
#
# THIS RECIPE HAS NOT BEEN RUN. The teacher was trained by a separate program, for 3,000 steps of 4,600 subwords, and
# scored 91.9 LAS on KLUE-DP, 89.1 on Kaist and 87.7 on GSD. The recipe departs from it as follows:
#
# - It keeps the whole subword vocabulary. The teacher kept the 32,000 subwords that Korean needs.
# - A word is its first and last subwords in a learned mix of all layers, with the joint model's syllable features.
#   In the teacher it was its first and last two characters, in the 16th and last layers.
# - All transformer layers have a learning rate of 6e-5. The teacher's decayed by a factor of 0.96 for each layer.
# - A batch is 2,300 words, on an estimate of two subwords a word. Whole epochs make the number of steps approximate.
# - The old training sets are converted to the current conventions. The teacher had an embedding for each convention.
# - It also learns morphemes, and does not tag entities.
# - A third of GSD's dev set is held out. The teacher trained on all of it.
set -euo pipefail
data=$1 work=$2
shift 2
source "$(dirname "$0")/joint.sh"

split_dev_set "$data/ud-kaist/current-dev.conllu" kaist '/sent_id = MH2_(0149|0209)-/'
update_treebank kaist "$data/ud-kaist/r2.2-dev.conllu" "$data/ud-kaist/r2.2-train.conllu"
split_dev_set "$data/ud-gsd/current-dev.conllu" gsd 'NR % 3 == 0'
update_treebank gsd "$data/ud-gsd/r2.10-dev.conllu" "$data/ud-gsd/r2.10-train.conllu"

step_count=3000
batch_words=2300
gumun train -o "$work/teacher" --resume --preset transformer \
    klue="$data/klue-dp/train.tsv" --dev klue="$data/klue-dp/dev.tsv" \
    kaist="$gold/kaist-updated.conllu" kaist="$gold/kaist-train.conllu" --dev kaist="$gold/kaist-dev.conllu" \
    gsd="$gold/gsd-updated.conllu" gsd="$gold/gsd-train.conllu" --dev gsd="$gold/gsd-dev.conllu" \
    ksl="$data/ud-ksl/r2.15-train.conllu" --dev ksl="$data/ud-ksl/r2.15-dev.conllu" \
    --set encoder.name=FacebookAI/xlm-roberta-large --set encoder.joint=true --set encoder.mix_layers=true \
    --set encoder.layers=1 --set training.kiwi_share=0 --set training.max_epochs=60 \
    --set training.batch_words=$batch_words --set training.word_budget=$((step_count * batch_words)) \
    --set training.pretrained_learning_rate=0.00006 --set training.learning_rate=0.0008 "$@"
