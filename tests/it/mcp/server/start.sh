# start.sh TEST-BINARY TRANSPORT REVISION [QUIRK...]
# The test runner prints to stdout, so the server gets that as descriptor 3.
binary=$1
shift
MCP_SERVER="$*" exec "$binary" --exact mcp::server::serve --ignored --nocapture 3>&1 >/dev/null
