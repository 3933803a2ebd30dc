#!/usr/bin/env bash
# The bundled model `ko-ner`, as WORK/ko-ner. Its card is written separately: see recipes/bundle.sh.
#
#     recipes/ko-ner.sh DATA WORK [OPTION...]
#
# It learns from KLUE-NER's official training set and from text with a teacher model's entities, and ends on the
# former. ner-ko/train.tsv and dev.tsv, which are parts of the official dev set, only select the epoch. Each OPTION,
# such as `--set encoder.layers=2`, is passed to the first stage.
set -euo pipefail
data=$1 work=$2
shift 2
gold=$data/ner-ko/official-train.tsv.gz
dev=(--dev "$data/ner-ko/train.tsv" --dev "$data/ner-ko/dev.tsv")
text=${TEXT_DIRECTORY:-$work/text} # several runs can share it

mkdir -p "$text"
printf '%s\n' news headlines reviews dialogue statutes treebanks wikipedia | xargs -P 7 -n 1 bash -c '
    [ -f "$2/$3.jsonl" ] || { python3 "$1" ner "$3" > "$2/$3.$$" && mv "$2/$3.$$" "$2/$3.jsonl"; }
' expand "$data/model-labelled/expand.py" "$text"

# KLUE-NER's text is news and film reviews, so those registers have the highest sampling rates.
[ -d "$work/mixed" ] || gumun ner train "$gold" "$text"/*.jsonl "${dev[@]}" -o "$work/mixed" --resume \
    --preset word-context --config <(cat <<'TOML'
[encoder]
min_count = 3
embedding_size = 48
hidden_size = 96
layers = 1
feature_dropout = 0.15
input_dropout = 0.0
dropout = 0.0

[training]
epochs = 6
batch_words = 5000
max_length = 112
learning_rate = 0.005
embedding_learning_rate = 0.01
embedding_weight_decay = 0.1
max_features = 108_000
entity_weight = 6

[training.repeats]
"official-train.tsv.gz" = 2
"news.jsonl" = 1.6
"headlines.jsonl" = 0.6
"reviews.jsonl" = 0.8
"dialogue.jsonl" = 0.2
"statutes.jsonl" = 0.1
"treebanks.jsonl" = 0.3
"wikipedia.jsonl" = 0.4
TOML
) "$@"

gumun ner train "$gold" "${dev[@]}" -o "$work/ko-ner" --resume --init "$work/mixed" --epochs 2 \
    --set training.batch_words=4000 --set training.learning_rate=0.0003 --set training.embedding_learning_rate=0.001 \
    --set training.max_features=1 # adds no value to the vocabulary
