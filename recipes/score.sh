# The scoring functions of the papers' recipes, which source this file.

# format_scores KEY...: print those scores of the JSON object on standard input, separated by slashes.
format_scores() {
    python3 -c '
import json, sys
scores = json.load(sys.stdin)
print(" / ".join(f"{scores[key]:.2f}" for key in sys.argv[1:]))
' "$@"
}

# score_parser TITLE PUBLISHED_SCORES TEST MODEL [OPTION...]: parse TEST with its morphology, and print UAS and LAS.
score_parser() {
    local title=$1 published_scores=$2 test_file=$3 model=$4 scores
    shift 4
    gumun parse "$test_file" -m "$model" --morphology given -o "$model.conllu" "$@"
    scores=$(gumun evaluate "$test_file" "$model.conllu" --json | format_scores uas las)
    echo "$title: UAS / LAS $scores; published, on the paper's corpus: $published_scores"
}

# score_role_labeler TITLE PUBLISHED_F1 TEST MODEL: label the predicates of TEST, and print F1.
score_role_labeler() {
    local title=$1 published_f1=$2 test_file=$3 model=$4 f1
    gumun srl label "$test_file" -m "$model" -o "$model.labeled"
    f1=$(gumun srl evaluate "$test_file" "$model.labeled" --json | format_scores f1)
    echo "$title: F1 $f1; published, on the paper's corpus: $published_f1"
}
