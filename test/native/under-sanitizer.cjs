// Loaded first by scripts/sanitize.sh. A Node that this one starts is sanitized too, and no other program is.
delete process.env.LD_PRELOAD;
process.execPath = process.env.ISOMETER_TEST_NODE;
