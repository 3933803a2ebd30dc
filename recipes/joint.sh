# The steps that the recipes of the bundled parsers share. Each recipe sets $data and $work, and then sources this file.
recipes=$(dirname "${BASH_SOURCE[0]}")
gold=$work/gold
mkdir -p "$gold"

# split_dev_set SOURCE NAME CONDITION: the sentences that satisfy an awk CONDITION become NAME-dev.conllu, which
# selects the epoch and calibrates. The others become NAME-train.conllu.
split_dev_set() {
    awk -v RS= -v ORS='\n\n' -v dev="$gold/$2-dev.conllu" -v train="$gold/$2-train.conllu" \
        "{ print > (($3) ? dev : train) }" "$1"
}

# update_treebank NAME OLD_DEV OLD_TRAIN: an old release's training set, in the current conventions, as NAME-updated.conllu.
update_treebank() {
    [ -f "$gold/$1-updated.conllu" ] ||
        python "$recipes/update_treebank.py" "$2" "$gold/$1-train.conllu" "$3" "$gold/$1-updated.conllu"
}

# expand_text LAYER DEV TREEBANK REGISTER...: each register's model-labelled text less the sentences of DEV, in
# WORK/text/LAYER. It has Kiwi's morphology, in the conventions of TREEBANK unless that is "".
expand_text() {
    mkdir -p "$work/text/$1"
    for register in "${@:4}"; do
        local output=$work/text/$1/$register.conllu
        [ -f "$output" ] || python "$data/model-labelled/expand.py" "$1" "$register" |
            python "$recipes/add_morphology.py" "$2" "$output" ${3:+"$3"}
    done
}

# expand_ud_text NAME: the text for a UD parser. Wikipedia, which is half of it, has trees and UPOS only.
expand_ud_text() {
    expand_text "$1" "$gold/$1-dev.conllu" "$gold/$1-updated.conllu" news headlines reviews dialogue statutes treebanks
    python "$data/model-labelled/expand.py" "$1" wikipedia > "$work/text/$1/wikipedia.conllu"
}

# The options that start a UD parser from `ko`, and leave room for its treebank's punctuation in the vocabularies.
init_options=(--init "$work/ko" --set training.learning_rate=0.004 --set training.embedding_learning_rate=0.01
    --set training.max_features=56_400 --set training.max_character_features=20_200)

# train_mixed MODEL NAME LAYER GOLD_FILE... -- OPTION...: the first stage, on gold and model-labelled files together.
train_mixed() {
    local model=$1 name=$2 layer=$3 files=()
    shift 3
    while [ "$1" != -- ]; do files+=("$1") && shift; done
    shift
    files+=("$work/text/$layer"/*.conllu)
    [ -d "$work/$model-mixed" ] || gumun train "${files[@]/#/$name=}" --dev "$gold/$name-dev.conllu" \
        -o "$work/$model-mixed" --resume --preset joint --config "$recipes/joint-mixed.toml" "$@"
}

# train_gold MODEL NAME GOLD_FILE... -- OPTION...: the second stage, on the gold files alone.
train_gold() {
    local model=$1 name=$2 files=()
    shift 2
    while [ "$1" != -- ]; do files+=("$1") && shift; done
    shift
    gumun train "${files[@]/#/$name=}" --dev "$gold/$name-dev.conllu" -o "$work/$model" --resume \
        --init "$work/$model-mixed" --config "$recipes/joint-gold.toml" "$@"
}
