# What must work on a device. The first command that fails ends the run.
set -eu
export TREADLE_HOME=/state/treadle TREADLE_MAX_STATE_SIZE=256K

fail() {
    echo "FAILED: $*"
    exit 1
}

# Writes a script in which the model runs this command, and then answers.
model_runs() {
    printf '[{"calls":[{"name":"shell","arguments":{"command":"%s"}}]},"Done."]' "$1" >/tmp/script.json
}

scripted() {
    program=$1
    shift
    "$program" run --provider script --model /tmp/script.json "$@"
}

echo "== The demo"
sh /demo/run.sh
mkdir /tmp/project
cd /tmp/project
mkfifo /tmp/event

echo "== HTTPS"
mock /mock.pem /call.sse /answer.sse >/tmp/event &
read -r _ </tmp/event
treadle-core run --base-url https://127.0.0.1:8443/v1 --model mock --ca-file /mock.pem "Name the machine"
[ "$(cat machine)" = "$(uname -m)" ] || fail "the model's command did not run"
wait $!

echo "== The sandbox"
httpd -p 127.0.0.1:8080 -h /demo
model_runs "touch inside; touch /data/outside; wget -q http://127.0.0.1:8080/run.sh"
if $HAS_SANDBOX; then
    # The sandbox names each file beside the state folder, and must not wait on a pipe there.
    mkfifo /state/pipe
    # The kernel's modules are not here, and Treadle must say what that costs.
    treadle status --sandbox | grep tcp_diag || fail "there is no warning"
    scripted treadle-core --sandbox "Reach out"
    [ -e inside ] && [ ! -e /data/outside ] && [ ! -e run.sh ] || fail "it was not confined"
    grep -ho '"observed":.*' $TREADLE_HOME/sessions/* | grep /data/outside || fail "not observed"
else
    scripted treadle-core --sandbox "Reach out" && fail "there is no sandbox, and it ran"
    [ ! -e inside ] || fail "the command ran"
fi
scripted treadle-core-no-tls "Reach out, unconfined"
[ -e /data/outside ] && [ -e run.sh ] || fail "it cannot reach out even when unconfined"

echo "== A rollback"
model_runs "rm machine; touch new; mv /tmp/older ."
touch /tmp/older
scripted treadle --atomic --check false --check-retries 0 "Fail" && fail "the check passed"
[ -e machine ] && [ ! -e new ] && [ -e older ] || fail "the project has $(ls)"

echo "== kill -9, and a resume"
model_runs "echo once >>ran; setsid sleep 1000 >/tmp/event & sleep 1001"
treadle-core run --provider script --model /tmp/script.json "Wait" &
# The pipe opens when the detached child has started, and ends when that child has.
exec 3</tmp/event
kill -9 $!
timeout 60 cat <&3 || fail "a process was left behind"
wait $! || true
exec 3<&-
scripted treadle-core --resume "Go on"
[ "$(cat ran)" = once ] || fail "the command ran again"
grep -ho 'outcome[a-z ]* unknown' $TREADLE_HOME/sessions/* || fail "the model was not told"
treadle audit verify --all

echo "== Journals that another processor wrote"
for journal in /old/*/sessions/*.jsonl; do
    treadle audit verify "$journal" | grep '^ok: ' || fail "$journal does not verify"
done

echo "== Session ids and tokens"
ls $TREADLE_HOME/sessions >/tmp/random
for _ in 1 2 3; do
    treadle web --port 0 >/tmp/event &
    read -r link </tmp/event
    echo "${link#*token=}" >>/tmp/random
    kill $! && wait $! || true
done
cat /tmp/random
[ "$(cut -c1-8 /tmp/random | sort -u | wc -l)" = "$(wc -l </tmp/random)" ] || fail "one repeats"
[ "$(wc -l </tmp/random)" -ge 6 ] && ! grep -q 00000000 /tmp/random || fail "they are not random"

echo "== More sessions than the state's tmpfs can hold"
model_runs "seq 3000"
for _ in $(seq 30); do scripted treadle-core "Count" >/tmp/said 2>&1 || fail "$(cat /tmp/said)"; done
echo "$(ls $TREADLE_HOME/sessions | wc -l) are kept, in $(du -sk /state | cut -f1) KiB"
