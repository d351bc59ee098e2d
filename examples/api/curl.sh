#!/bin/sh
# Makes a folder with a VPC in one transaction, waits for it, reads it back and deletes it. It needs curl and jq.
# Usage: AIRLIFT_SERVER=http://127.0.0.1:8080 AIRLIFT_TOKEN=... curl.sh
set -eu
id=01jz00000000000000000000t1

# The token goes by a file descriptor, since other users can read a command line.
api() {
	method=$1 path=$2
	shift 2
	curl --silent --show-error --fail-with-body --header @/dev/fd/3 --request "$method" "$@" "$AIRLIFT_SERVER/api/v1$path" 3<<-END
		Authorization: Bearer $AIRLIFT_TOKEN
	END
}

# await reads the reply to a change, and polls its request. A request that has failed is an HTTP error.
await() {
	request=$(jq --exit-status --raw-output '.requestId // halt_error')
	for _ in $(seq 600); do
		outcome=$(api GET "/transaction/request/$request") || { echo "$outcome" >&2 && return 1; }
		[ "$(echo "$outcome" | jq .succeeded)" = false ] || return 0
		sleep 1
	done
	return 1
}

api PUT /transaction --data '{
  "metadata": {"id": "'$id'", "name": "example"},
  "spec": {
    "deleteResourcesOnTransactionDelete": true,
    "vpcs": [{"metadata": {"name": "example", "folderId": "example"}, "spec": {"ipv4Cidr": "10.30.0.0/16"}}],
    "folders": [{"metadata": {"name": "example"}}]
  }
}' | await
api GET "/transaction/$id" | jq --raw-output '.resource.spec.vpcs[] | "\(.metadata.name) is \(.status.state)"'
api DELETE "/transaction/$id" | await
echo "and is gone"
