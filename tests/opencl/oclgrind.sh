#!/bin/sh
# Runs a command on Oclgrind's simulated device, which has the limits of a small GPU, and fails on any finding.
if ! command -v oclgrind >/dev/null; then
    echo "skipped: Oclgrind is not installed"
    exit 77
fi
log=$(mktemp) || exit 1
trap 'rm -f "$log"' EXIT

# Oclgrind is preloaded before AddressSanitizer. It exits with 0 whatever it finds, so the log decides.
ASAN_OPTIONS="$ASAN_OPTIONS:verify_asan_link_order=0" oclgrind --data-races --uniform-writes --uninitialized \
    --max-wgsize 256 --local-mem-size 32768 --max-errors 10 --log "$log" "$@"
status=$?
cat "$log"
[ "$status" -eq 0 ] && [ ! -s "$log" ]
