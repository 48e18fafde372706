#!/usr/bin/env bash
# Usage: release_a_model.sh CLICKRANK EMPTY_FOLDER. Checks an installed command: it must release a model from
# generated logs, in a folder where the user has packages of the same names as clickrank's.
set -euo pipefail
clickrank=$1
cd "$2"

for name in trainer pipeline components transforms; do
  mkdir "$name"
  echo "raise ImportError(\"imported the user's own $name package\")" > "$name/__init__.py"
done

"$clickrank" doctor
"$clickrank" synth --rows 30000 --out generated.tsv
"$clickrank" run --data generated.tsv --workdir work --json | tee result.json
grep -q '"status": "released"' result.json
"$clickrank" score generated.tsv --workdir work --out scores.csv
[ "$(wc -l < scores.csv)" -eq 30001 ]
