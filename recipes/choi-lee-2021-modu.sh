#!/usr/bin/env bash
# Choi and Lee (2021), on your copy of the Modu corpus. Each OPTION is passed to `gumun train`.
#
#     recipes/choi-lee-2021-modu.sh MODU IDS WORK [OPTION...]
#
# MODU is a directory with the JSON of the dependency layer and of the morpheme layer. IDS has train.txt, dev.txt and
# test.txt, with one sentence id a line: the paper's 119,500, 15,000 and 15,000 are published at
# https://github.com/yseokchoi/DependencyCorpusOfEveryone.
set -euo pipefail
source "$(dirname "$0")/score.sh"
modu=$1 id_directory=$2 work=$3
shift 3
mkdir -p "$work"

gumun split "$modu" --ids "$id_directory" -o "$work" --drop-invalid --rejects "$work/rejects.txt"
gumun train "$work/train.conllu" --dev "$work/dev.conllu" -o "$work/model" --resume --force \
    --preset stack-pointer-gat --set training.kiwi_share=0 "$@"
score_parser Modu "93.76 / 91.64" "$work/test.conllu" "$work/model" --beam 10
