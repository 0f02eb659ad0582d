#!/usr/bin/env bash
# The shared cache, against a real nginx with WebDAV on loopback.
# shellcheck source=tests/e2e/service_lib.sh
. "$(dirname "$0")/service_lib.sh"

for program in nginx openssl; do
    command -v $program >/dev/null || exec echo "1..0 # SKIP $program is not installed"
done
server=$scratch/server
token=s3cret-t0ken

write_nginx_conf() {
    cat >"$server/nginx.conf" <<END
daemon off;
master_process off;
pid $server/pid;
events { }
http {
    access_log $server/access.log;
    $(for kind in client_body proxy fastcgi uwsgi scgi; do echo "${kind}_temp_path $server/$kind;"; done)
    server {
        listen 127.0.0.1:$port;
        listen 127.0.0.1:$((port + 1)) ssl;
        ssl_certificate $server/certificate.pem;
        ssl_certificate_key $server/key.pem;
        root $server/files;
        dav_methods PUT;
        create_full_put_path on;
        client_max_body_size 0;
        location /guarded { if (\$http_authorization != "Bearer $token") { return 401; } }
        location /broken { return 500; }
        location /moved { return 307 http://127.0.0.1:$port/elsewhere; }
        location /chatty { return 200 "<html>Please log in</html>"; }
        location /small { client_max_body_size 1k; }
        location /slow { limit_rate 20; }
    }
}
END
}

# It writes its pid once it has its ports, and leaves if another program has them.
start_nginx() {
    mkdir -p "$server/files"
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=127.0.0.1 \
        -addext subjectAltName=IP:127.0.0.1 -keyout "$server/key.pem" -out "$server/certificate.pem" 2>/dev/null
    for _ in 1 2 3 4 5; do
        port=$((20000 + RANDOM % 10000))
        write_nginx_conf
        setpriv --pdeathsig TERM nginx -e "$server/error.log" -c "$server/nginx.conf" 2>/dev/null &
        nginx=$!
        until [ -s "$server/pid" ] || is_gone $nginx; do sleep 0.02; done
        [ ! -s "$server/pid" ] || return 0
    done
    return 1
}

# serve_with FOLDER [SETTING...]: a machine that has an empty cache, and shares that folder of the server.
serve_with() {
    rm -rf cache bundle
    serve "{shared_cache: {url: \"http://127.0.0.1:$port/$1\", ${2:-}}}"
}

requests_to() {
    grep -c " /$1" "$server/access.log" || true
}

test_one_machine_compiles_and_another_downloads() {
    cp -r "$top/tests/cases/external-data" net
    head -c 3000000 /dev/urandom >extra
    local job=(net/model.onnx -t faulty -X extra=extra)
    serve_with farm
    comes_from miss "${job[@]}" -o bundle
    warnings_are
    for blob in "$server"/files/farm/cas/*; do
        equal "$(sha256sum <"$blob" | cut -c1-64)" "${blob##*/}"
    done
    "${PROTOC:-protoc-c}" --decode_raw <"$server/files/farm/ac/$(jq -r .cache.key out)" | tr -d ' \n' >action
    grep -qE '^2\{1:"onncc-entry"2\{1:"[0-9a-f]{64}"2:[0-9]+\}\}$' action
    serve_with farm/
    comes_from shared-hit "${job[@]}" -o bundle
    is_right bundle "${job[@]}"
    local before
    before=$(requests_to farm)
    comes_from hit "${job[@]}" -o bundle
    equal "$(requests_to farm)" "$before"
    flip net/conv.bin 1
    rm -r cache
    comes_from miss "${job[@]}" -o bundle
    holds '.cache.changed == ["the file net/conv.bin"]'
    cp "$top/tests/cases/external-data/conv.bin" net
    comes_from shared-hit "${job[@]}" -o bundle
    answers status '.counters | .shared_hits == 2 and .shared_errors == 0'
}

test_read_only_mode_stores_nothing() {
    serve_with trusted
    comes_from miss "$model" -t c
    serve_with trusted "read_only: true"
    comes_from shared-hit "$model" -t c
    comes_from miss "$model" -t x86
    equal "$(grep -c 'PUT /trusted' "$server/access.log")" 4
}

test_tls_and_a_token_that_is_never_shown() {
    printf '\xef\xbb\xbf%s\r\n' $token >token
    local url="url: \"https://127.0.0.1:$((port + 1))/guarded\", token_file: \"$PWD/token\""
    serve_with "" "$url"
    comes_from miss "$model" -t c -v
    contains err certificate
    equal "$(requests_to guarded)" 0
    cat out err >said
    for outcome in miss shared-hit; do
        serve_with "" "$url, ca_file: \"$server/certificate.pem\""
        comes_from $outcome "$model" -t c -v
        warnings_are
        cat out err >>said
    done
    for wrong in "$token-old:HTTP status 401" "$token $token:one token"; do
        echo "${wrong%:*}" >token
        rm -r cache
        comes_from miss "$model" -t c -v
        contains err "${wrong#*:}"
        cat out err >>said
    done
    onncc status --json >>said
    equal "$(grep -rl $token said log cache model-c "$server/files" "$server/access.log")" ""
}

test_a_slow_broken_or_silent_server_is_a_miss_with_one_warning() {
    for fault in "broken:status 500" "moved:status 307" "chatty:damaged" "small:status 413" "slow:timed out"; do
        serve_with "${fault%:*}" "timeout_s: $([ "${fault%:*}" = slow ] && echo 0.3 || echo 20)"
        comes_from miss "$model" -t c -o bundle
        warnings_are cache.shared
        contains err "${fault#*:}"
        comes_from hit "$model" -t c -o bundle
    done
    is_right bundle "$model" -t c
    equal "$(requests_to broken) $(requests_to elsewhere)" "1 0"
}

# The largest blob is the result, and the other is the index.
blobs_of() {
    find "$server/files/$1/cas" -type f -printf '%s %p\n' | sort -rn | cut -d' ' -f2
}

test_a_damaged_entry_is_replaced() {
    serve_with damaged
    comes_from miss "$model" -t c -o right
    local blobs index
    mapfile -t blobs < <(blobs_of damaged)
    index=$server/files/damaged/ac/$(jq -r .cache.key out)
    for damage in "flip ${blobs[0]} 1000" "truncate -s -9 ${blobs[0]}" "truncate -s +9 ${blobs[0]}" \
        "flip ${blobs[1]} 9" "truncate -s 9 $index"; do
        $damage
        rm -rf cache bundle
        comes_from miss "$model" -t c -o bundle
        warnings_are cache.shared
        diff -r right bundle
        rm -rf cache
        comes_from shared-hit "$model" -t c -o bundle
    done
    rm -r cache "${blobs[0]}" # as a server's own eviction does
    comes_from miss "$model" -t c -o bundle
    warnings_are
}

# replace_result FOLDER NAME...: the server's result becomes well-formed, with one-byte files of those names.
replace_result() {
    local folder=$server/files/$1 name hash
    shift
    name=$(basename cache/results/*.result)
    {
        printf 'x%.0s' "$@"
        jq -n --arg hash "$(printf x | sha256sum | cut -c1-64)" \
            '{status: "done", diagnostics: [], files: [$ARGS.positional[] | {name: ., bytes: 1, sha256: $hash}]}' \
            --args "$@" | sealed "$name"
    } >entry
    hash=$(sha256sum <entry | cut -c1-64)
    cp entry "$folder/cas/$hash"
    "${PROTOC:-protoc-c}" --proto_path="$top" --encode=bazel.ActionResult "$top/schemas/action.proto" \
        <<<"output_files { digest { hash: '$hash' size_bytes: $(stat -c %s entry) } }" >"$folder/ac/${name%.*}"
    rm -rf cache inner
}

test_a_download_cannot_write_outside_its_bundle() {
    serve_with forged
    comes_from miss "$model" -t c -o right
    replace_result forged plain
    comes_from shared-hit "$model" -t c -o inner/bundle # so the others fail for their names alone
    for names in ../escaped "$PWD/escaped" a/../../escaped .onncc-files "a a" "a a/b"; do
        # shellcheck disable=SC2086 # a list of names
        replace_result forged $names
        comes_from miss "$model" -t c -o inner/bundle
        warnings_are cache.shared
        diff -r right inner/bundle
        equal "$(find . -name escaped)" ""
    done
}

# It comes last. The port was the server's a moment ago.
test_when_the_server_is_gone_jobs_go_on() {
    serve_with farm
    kill "$nginx"
    eventually test ! -e "$server/pid"
    comes_from miss "$model" -t c -o bundle
    warnings_are cache.shared
    is_right bundle "$model" -t c
    answers status '.counters.shared_errors == 1'
}

start_nginx || { echo "Bail out! nginx did not start: $(tail -n 1 "$server/error.log")" && exit 1; }
run_tests
