PREFIX ?= /usr/local
# Pinned tools and the benchmark's peers are kept here.
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/mca

LINT_VERSION = v2.15.0
LINT = $(CACHE)/golangci-lint-$(LINT_VERSION)/golangci-lint
OPENMPI_VERSION = 5.0.11
MPICH_VERSION = 5.0.2
OPENMPI = $(CACHE)/openmpi-$(OPENMPI_VERSION)
MPICH = $(CACHE)/mpich-$(MPICH_VERSION)

.PHONY: all demo test test-long lint bench bench-checkpoint install clean

all:
	CGO_ENABLED=0 go build -o bin/ ./cmd/mca ./docs/examples/...

demo: all
	bin/mca run -n 4 --param btl=shm,tcp bin/heat
	sh docs/examples/restart-demo.sh

test:
	go test -race ./...

# What needs more than 8 GiB of memory.
test-long:
	MCA_TEST_LONG=1 go test -run Long ./framework/mpi

lint: $(LINT)
	go vet ./...
	$(LINT) run ./...

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

# For example: make bench BENCH='-only tcp -rounds 41'
bench: all bin/peer-openmpi bin/peer-mpich
	go run ./cmd/mca/internal/bench/compare -openmpi $(OPENMPI) -mpich $(MPICH) $(BENCH)
	$(if $(BENCH),,$(MAKE) bench-checkpoint)

bench-checkpoint:
	go run ./cmd/mca/internal/bench/checkpoints

PEER = cmd/mca/internal/bench/compare/peer/peer.c
link = mkdir -p bin && $(CC) -O2 -o $@ $(PEER) -I$(1)/include -L$(1)/lib -Wl,-rpath,$(1)/lib -lmpi
conda = @command -v micromamba >/dev/null || { echo "make: installing $(2) takes micromamba; put it on the PATH" >&2; exit 1; }; \
	micromamba create -q -y -p $(1) --override-channels -c conda-forge $(2)

bin/peer-openmpi: $(PEER) | $(OPENMPI)/bin/mpirun
	$(call link,$(OPENMPI))

bin/peer-mpich: $(PEER) | $(MPICH)/bin/mpiexec
	$(call link,$(MPICH))

$(OPENMPI)/bin/mpirun:
	$(call conda,$(OPENMPI),openmpi=$(OPENMPI_VERSION))

$(MPICH)/bin/mpiexec:
	$(call conda,$(MPICH),mpich=$(MPICH_VERSION))

install: all
	install -D bin/mca $(DESTDIR)$(PREFIX)/bin/mca
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/mca etc/*
	install -d $(addprefix $(DESTDIR)$(PREFIX)/share/,bash-completion/completions zsh/site-functions fish/vendor_completions.d)
	bin/mca completion bash > $(DESTDIR)$(PREFIX)/share/bash-completion/completions/mca
	bin/mca completion zsh > $(DESTDIR)$(PREFIX)/share/zsh/site-functions/_mca
	bin/mca completion fish > $(DESTDIR)$(PREFIX)/share/fish/vendor_completions.d/mca.fish

clean:
	rm -rf bin
