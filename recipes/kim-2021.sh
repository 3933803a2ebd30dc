#!/usr/bin/env bash
# Kim et al. (2021), on your copies of Korean PropBank, in CoNLL-2009, and of the Sejong treebank. The paper has
# 19,290 training predicates and 3,780 test predicates. Each OPTION is passed to `gumun srl train`.
#
#     recipes/kim-2021.sh TRAIN TEST TREEBANK WORK [OPTION...]
set -euo pipefail
source "$(dirname "$0")/score.sh"
train_file=$1 test_file=$2 treebank=$3 work=$4
shift 4

gumun srl train "$train_file" -o "$work/baseline" --preset baseline --resume --force "$@"
gumun srl train "$train_file" -o "$work/pipeline" --trees "$treebank" --resume --force "$@"
score_role_labeler baseline 76.32 "$test_file" "$work/baseline"
score_role_labeler pipeline 85.59 "$test_file" "$work/pipeline"
