#!/usr/bin/env bash
# Runs the Rust tests, and those of the Python package, Spark and the object stores.
# What they need is installed under target/.
set -euo pipefail
cd "$(dirname "$0")/.."
cargo test --locked --no-run
scripts/venv.sh test
scripts/install_servers.sh
source target/venv/bin/activate
maturin develop --quiet --locked

# pytest keeps at most one core busy, so the two run side by side.
XML2PARQUET=$PWD/target/debug/xml2parquet pytest --quiet >target/pytest.log 2>&1 &
status=0
cargo test --locked || status=$?
wait $! || status=$?
cat target/pytest.log
exit $status
