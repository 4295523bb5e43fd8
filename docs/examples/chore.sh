#!/bin/sh
# One chore over many repositories: each is fixed, checked, committed and archived, or left as it was.
# Usage: sh chore.sh TASK CHECK ARCHIVE REPOSITORY...
# It needs GNU parallel and jq. PARALLEL='--sshlogin a,b --env _' spreads it over machines that have
# treadle, and the repositories and the archive at the same paths.
set -eu
task=$1 check=$2
mkdir -p "$3"
archive=$(realpath "$3")
shift 3

# shellcheck disable=SC2016
one='
treadle=$1 task=$2 check=$3 out=$4
cd "$5" || exit
"$treadle" run --atomic --commit --strict --check "$check" --timeout 30m \
  --patch "$out.patch" --output-format json -- "$task" >"$out.json" 2>"$out.log"
session=$(jq -r ".session_id // empty" "$out.json")
[ -z "$session" ] || "$treadle" audit export "$session" --format bundle --output "$out.tar"
commit=$(jq -r ".commit // empty" "$out.json")
[ -z "$commit" ] || "$treadle" audit verify "$out.tar" --commit "$commit" >>"$out.log"
'
realpath "$@" | parallel --quote sh -c "$one" sh "${TREADLE_BIN:-treadle}" "$task" "$check" \
  "$archive/{#}-{/}" {}

jq -rs '
  (.[] | select(.exit_code != 0)
    | "\(.project): exit \(.exit_code)\(if .rolled_back then ", rolled back" else "" end)"),
  "\(map(select(.commit)) | length) committed, \(map(select(.exit_code != 0)) | length) failed, of \(length)"
' "$archive"/*.json
jq -es 'all(.exit_code == 0)' "$archive"/*.json >/dev/null
