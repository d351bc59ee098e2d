# Go's own tarball installs where root's PATH may not look.
export PATH := $(PATH):/usr/local/go/bin:/usr/sbin

ROOT := $(filter 0,$(shell id -u))
SUDO := $(if $(ROOT),,sudo)
RACE := $(if $(shell command -v gcc),-race)
BUNDLE_PACKAGES := ca-certificates debian-archive-keyring mmdebstrap
LAB_PACKAGES := curl iproute2 jq nftables openssh-client openvpn systemd-container
TEST_PACKAGES := $(BUNDLE_PACKAGES) git gpg gpg-agent jq minisign pgbouncer postgresql
# Mirrors drop old packages, which must not stop a demo or a test. LOCKED=1 insists on image/bundle.lock.
BUNDLE_FLAGS := $(if $(LOCKED),,--refresh-stale)

.PHONY: build bundle lock dist demo demo-shell demo-stop test test-quick test-lab pin-release bench lint clean go history

build: go
	CGO_ENABLED=0 go build -trimpath -buildvcs=auto -o bin/ ./cmd/...

bundle: build
	@.ci/need-packages $(BUNDLE_PACKAGES)
	@test -e dist/bundle || bin/airlift bundle keygen --out dist/bundle
	bin/airlift bundle build --key dist/bundle --out dist/bundle.tar $(BUNDLE_FLAGS)

lock: build
	@.ci/need-packages $(BUNDLE_PACKAGES)
	bin/airlift bundle lock --recipe image/bundle.yaml

dist: bundle
	@image/release.sh

demo: bundle
	@.ci/need-packages $(LAB_PACKAGES)
	@$(SUDO) examples/demo/run.sh start

demo-shell:
	@$(SUDO) examples/demo/run.sh shell

demo-stop:
	@$(SUDO) examples/demo/run.sh stop

test: test-quick test-lab

# Needs neither root nor a bundle.
test-quick: go history
	@.ci/need-packages $(TEST_PACKAGES)
	go test $(RACE) $$(go list ./... | grep -v '/test$$')

ifdef ROOT
test-lab: dist history
	@.ci/need-packages $(LAB_PACKAGES) $(TEST_PACKAGES)
	$(if $(RACE),go build -race -o bin/airlift-race ./cmd/airlift)
	AIRLIFT_RACE_DAEMON=$(if $(RACE),$(CURDIR)/bin/airlift-race) go test -count=1 -parallel=3 -timeout=60m $(TESTFLAGS) ./test
else
test-lab:
	@echo "SKIPPED: every lab test (./test), which run real hosts and so need root. Run 'sudo make test' for them."
	@test -z "$$CI" || { echo "In CI that is a failure."; exit 1; }
endif

# Writes the baselines of test/compat from the commit that test/compat/release.go names.
pin-release: go
	go test -count=1 -v -run TestBaselinesAreTheReleases ./test/compat -renew

# ROLE=/path/to/ansible-role-etcd adds that role to the comparison.
bench: bundle
	@.ci/need-packages $(LAB_PACKAGES)
	go test -run='^$$' -bench='$(or $(BENCH),.)' -benchtime=$(or $(RUNS),5)x -timeout=2h ./test

lint: go
	@.ci/lint

clean:
	rm -rf bin dist/bundle.tar dist/release

# go test shows a skip only with -v.
history:
	@git cat-file -e "$$(sed -n 's/^const ReleaseCommit = "\(.*\)"/\1/p' test/compat/release.go)" 2>/dev/null || \
		echo "SKIPPED: the tests that build the last release, which need the git history. In CI they fail."

# From 1.21 on, go fetches the release that go.mod asks for.
go:
	@command -v go >/dev/null || .ci/need-packages ca-certificates golang-go
	@go list -m >/dev/null || { echo "Airlift needs Go 1.21 or later on PATH or in /usr/local/go (see https://go.dev/doc/install)."; exit 1; }

include image/vagrant/targets.mk
