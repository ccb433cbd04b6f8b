#!/usr/bin/env bash
# Builds the command, the Rust caller and the Python package, installs the peer, and runs scripts/bench.py
# with the arguments given. Only its tables go to standard output.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
"$root/scripts/venv.sh" bench >&2
source "$root/target/venv/bin/activate"
XML2PARQUET_CALLER=$(cd "$root" && cargo bench --locked --bench convert --no-run --message-format json |
  sed -n 's|.*"executable":"\([^"]*/convert-[^"]*\)".*|\1|p')
export XML2PARQUET_CALLER
(cd "$root" && maturin develop --quiet --release --locked && cargo build --release --locked) >&2
exec python "$root/scripts/bench.py" "$@"
