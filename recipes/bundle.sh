#!/usr/bin/env bash
# Replace the bundled model that has the name of a trained model's directory. The bundled card is kept: update its
# scores from benchmarks/bundled.py. Weights stay in git's history, so bundle only a model that is clearly better.
#
#     recipes/bundle.sh WORK/ko
set -euo pipefail
model_directory=$(cd "$1" && pwd -P)
bundled_directory=$(cd "$(dirname "$0")/../gumun/models" && pwd -P)/$(basename "$1")

if [ ! -f "$model_directory/config.json" ] || [ "$model_directory" = "$bundled_directory" ]; then
    echo "expected a model directory with a config.json, other than the bundled one, got $1" >&2
    exit 2
fi
mkdir -p "$bundled_directory"
find "$bundled_directory" -mindepth 1 -maxdepth 1 ! -name README.md -exec rm -r {} +
find "$model_directory" -mindepth 1 -maxdepth 1 ! -name README.md -exec cp -RL {} "$bundled_directory" \;
