# shellcheck shell=bash
# Sourced by each check, which sets $here. Finds or builds the binary, and puts Postgres on PATH.

if [[ -z ${WEBHOOK_BIN-} ]]; then
    (cd "$here/../.." && cargo build --release --locked -p webhook-cli)
    target=$(cd "$here/../.." && cd "${CARGO_TARGET_DIR:-target}" && pwd)
    export WEBHOOK_BIN=$target/release/webhook
fi

"$here/../../scripts/install-test-tools"
shopt -s nullglob
for folder in "$here/../../target/test-tools/bin" /usr/{lib/postgresql/*,pgsql-*}/bin \
    {/opt/homebrew,/usr/local}/opt/postgresql*/bin; do
    PATH=$PATH:$folder
done
