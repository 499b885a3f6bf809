# The campaign's command read-back. Usage: sh verifier.sh FOLDER
cd "$1" || exit  # the round knows its own processes by their folder
echo $$ >>"$1/pids"
values=$(cat)
case $values in
*'"hang-'*) exec sleep 60 ;;
*'"flood-'*) exec head -c 20000000 /dev/zero ;;
*'"crash-'*) echo '{"status": "pass"}'; exit 1 ;;
*'"fork-'*)
    for _ in 1 2 3 4; do
        sleep 60 >/dev/null &
        echo $! >>"$1/pids"
    done ;;
esac
value=${values#*'"value": "'}
if grep -qF "${value%%\"*}" "$1/writes"; then
    echo '{"status": "pass"}'
else
    echo '{"status": "fail", "reason_code": "not_stored", "evidence": '"$values}"
fi
