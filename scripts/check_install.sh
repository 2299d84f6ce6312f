#!/usr/bin/env bash
# Install the committed project as users would, outside the checkout, and run the tutorial; then
# run the tests on the oldest and on the newest supported versions.
# Usage: scripts/check_install.sh OLDEST_PYTHON NEWEST_PYTHON    (needs uv)
set -euo pipefail
oldest=$1 newest=$2
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
git clone --quiet "$root" clone
uv build --quiet --wheel --python "$oldest" --out-dir . clone
ln -s clone/test_data .
sed -n '/^```sh/,/^```$/{/^```/!p}' clone/docs/tutorial.md >tutorial.sh

for source in "$work"/ships_cli-*.whl "git+file://$root"; do
  "$oldest" -m venv --clear pip
  pip/bin/pip install --quiet "$source"
  UV_TOOL_DIR=tools UV_TOOL_BIN_DIR=$work/bin uv tool install --quiet --force --python "$newest" "$source"
  for ships in pip/bin/ships bin/ships; do
    PATH=$work/$(dirname $ships):$PATH bash -e tutorial.sh >tutorial.log 2>&1 || { cat tutorial.log; exit 1; }
    echo "ok: $ships from $source"
  done
done

cd clone
for pair in "lowest-direct $oldest" "highest $newest"; do
  read -r resolution python <<<"$pair"
  uv venv --quiet --clear --python "$python"
  uv pip install --quiet --resolution "$resolution" --editable '.[test]'
  uv pip list --quiet | grep -E '^(bed-reader|click|dask|matplotlib|numba|numpy|pandas|scipy) '
  .venv/bin/python -m pytest --quiet --numprocesses 2 --dist loadfile
done
