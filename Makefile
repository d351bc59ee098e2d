GO_VERSION := $(shell sed -n 's/^go //p' go.mod)
FETCHED_GO := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/airlift/go$(GO_VERSION)
# Go's own tarball installs where root's PATH may not look.
export PATH := $(FETCHED_GO)/bin:$(PATH):/usr/local/go/bin:/usr/sbin
# Builds, tests and linters share compiled packages only if their settings are the same.
export CGO_ENABLED := 0
export GOFLAGS := $(strip $(GOFLAGS) -trimpath)

ROOT := $(filter 0,$(shell id -u))
SUDO := $(if $(ROOT),,sudo)
BUNDLE_PACKAGES := ca-certificates debian-archive-keyring mmdebstrap
LAB_PACKAGES := curl iproute2 jq nftables openssh-client openvpn systemd-container
EMULATION_PACKAGES := cpio e2fsprogs kmod qemu-system-arm qemu-system-x86 xz-utils
RACE_PACKAGES := gcc libc6-dev
BROWSER_PACKAGES := chromium fonts-dejavu-core
TEST_PACKAGES := $(BUNDLE_PACKAGES) git gpg gpg-agent jq minisign openssh-client pgbouncer postgresql python3
# Mirrors drop old packages, which must not stop a demo or a test. LOCKED=1 insists on image/bundle.lock.
BUNDLE_FLAGS := $(if $(LOCKED),,--refresh-stale)
# `make lint` runs vet, which here would analyse every dependency once more.
GO_TEST := go test -vet=off
SIMULATED := ./internal/sim/... ./internal/kinds/toy
# These do their work in other processes or in one goroutine, so the race detector would only cost time.
SEQUENTIAL := ./internal/daemon ./internal/bundlebuild ./internal/kinds/etcd/plan ./test/compat ./test/python
# $(call packages_except,PATTERNS) lists the packages whose tests need no lab, less those.
packages_except = $$(go list ./... | grep -v '/test$$' | grep -vxF "$$(go list $(1))")
# Lab tests wait much of the time, so more of them run at once than a small machine has cores.
LAB_TEST := $(GO_TEST) ./test -count=1 -parallel=$(or $(PARALLEL),4)

.PHONY: build bundle lock dist demo demo-shell demo-stop test test-quick test-sim test-lab test-long pin-release bench
.PHONY: demo-console test-emulated test-race lint clean go history packages bin/airlift-race

build: go
	go build -buildvcs=auto -o bin/ ./cmd/...

bin/airlift-race: go
	@.ci/need-packages $(RACE_PACKAGES)
	CGO_ENABLED=1 go build -race -o $@ ./cmd/airlift

bundle: build
	@.ci/need-packages $(BUNDLE_PACKAGES)
	@test -e dist/bundle || bin/airlift bundle keygen --out dist/bundle
	bin/airlift bundle build --key dist/bundle --out dist/bundle.tar $(BUNDLE_FLAGS)

lock: build
	@.ci/need-packages $(BUNDLE_PACKAGES)
	bin/airlift bundle lock --recipe image/bundle.yaml --architectures amd64,arm64

# ARCH=arm64 makes dist/release-arm64, for a daemon and hosts of that architecture.
ifdef ARCH
dist: bundle
	@.ci/need-packages qemu-user
	GOARCH=$(ARCH) go build -buildvcs=auto -o dist/$(ARCH)/ ./cmd/airlift
	bin/airlift bundle build --key dist/bundle --out dist/$(ARCH)/bundle.tar --architectures $(ARCH) $(BUNDLE_FLAGS)
	@image/release.sh $(ARCH) dist/$(ARCH)/airlift dist/$(ARCH)/bundle.tar dist/release-$(ARCH)
else
dist: bundle
	@image/release.sh "$$(go env GOHOSTARCH)" bin/airlift dist/bundle.tar dist/release
endif

demo: bundle
	@.ci/need-packages $(LAB_PACKAGES)
	@$(SUDO) examples/demo/run.sh start

demo-shell:
	@$(SUDO) examples/demo/run.sh shell

demo-console:
	@$(SUDO) examples/demo/run.sh console

demo-stop:
	@$(SUDO) examples/demo/run.sh stop

test: test-quick test-sim test-lab

# Needs neither root nor a bundle. With --jobs it waits for the build, whose packages it would compile as well.
test-quick: build history
	@.ci/need-packages $(TEST_PACKAGES)
	$(GO_TEST) -timeout=30m $(call packages_except,$(SIMULATED))

# The race detector needs every package compiled once more, and makes SQLite ten times slower.
test-race: build bin/airlift-race history
	@.ci/need-packages $(TEST_PACKAGES)
	CGO_ENABLED=1 $(GO_TEST) -race -timeout=30m $(call packages_except,$(SIMULATED) $(SEQUENTIAL))

test-sim: build
	$(GO_TEST) -timeout=0 $(TESTFLAGS) $(SIMULATED)

ifdef ROOT
test-lab: dist history packages
	$(LAB_TEST) -timeout=60m $(TESTFLAGS)

# FAULTS and SEED reach the soak through the environment. Its time has no bound, though each of its waits has.
test-long: dist bin/airlift-race history packages $(if $(TESTFLAGS),,test-race)
	AIRLIFT_RACE_DAEMON=$(abspath bin/airlift-race) $(LAB_TEST) -timeout=0 -v -long $(TESTFLAGS)

# Another architecture and the security modules need VMs, which take minutes for each step under emulation.
test-emulated: dist packages
	@.ci/need-packages $(EMULATION_PACKAGES)
	$(MAKE) dist ARCH=arm64
	$(LAB_TEST) -timeout=0 -v -emulated -run=Emulated $(TESTFLAGS)
else
test-lab test-long test-emulated:
	@echo "SKIPPED: every lab test (./test), which run real hosts and so need root. Run 'sudo make $@' for them."
	@test -z "$$CI" || { echo "In CI that is a failure."; exit 1; }
endif

packages:
	@.ci/need-packages $(sort $(LAB_PACKAGES) $(BROWSER_PACKAGES) $(TEST_PACKAGES))

# Writes the baselines of test/compat from the commit that test/compat/release.go names.
pin-release: go
	go test -count=1 -v -run TestBaselinesAreTheReleases ./test/compat -renew

# ROLE=/path/to/ansible-role-etcd adds that role to the comparison.
bench: bundle
	@.ci/need-packages $(LAB_PACKAGES) postgresql
	go test -p=1 -run='^$$' -bench='$(or $(BENCH),.)' -benchtime=$(or $(RUNS),5)x -timeout=2h ./test ./internal/sim/scale

lint: build
	@.ci/lint

clean:
	rm -rf bin dist/bundle.tar dist/release dist/release-* dist/amd64 dist/arm64

# go test shows a skip only with -v.
history:
	@git cat-file -e "$$(sed -n 's/^const ReleaseCommit = "\(.*\)"/\1/p' test/compat/release.go)" 2>/dev/null || \
		echo "SKIPPED: the tests that build the last release, which need the git history. In CI they fail."

go:
	@.ci/need-go $(GO_VERSION) $(FETCHED_GO)

include image/vagrant/targets.mk
