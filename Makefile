# build and test need only Go and a C compiler. The others install the programs
# that they need under the user's cache directory, with micromamba, npm and Maven.

.PHONY: build test race lint interop connectors tpcds soak fuzz bench dist

build:
	go build -o bin/tarn ./cmd/tarn

test:
	go test -timeout 20m ./...

# The detector makes tests several times slower. So of the packages that take longest,
# it runs the tests in which work overlaps, and a few histories of the simulation.
RACE = go test -race -vet=off
CONCURRENT = ground/storage/... ground/metastore ground/jobs formats/delta engine/query/... engine/write core/record \
	features/ingest features/optimize/maintain features/migration/convert lake interfaces/server/...

race:
	$(RACE) $(addprefix ./internal/,$(CONCURRENT))
	$(RACE) ./internal/sql ./internal/features/compat -run 'Rival|Meanwhile|Transfer|GivesWay|ManyWriters|Watch'
	$(RACE) ./internal/simulation -run RandomHistories -histories 10

# The linter remembers findings by their absolute paths, so checkouts must not share a cache.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache
lint:
	go vet -tags interop,connectors,tpcds,bench ./...
	go -C interop/drivers/godriver vet .
	tools="$$(go run ./interop/peers/install lint)/bin" && \
		"$$tools/golangci-lint" run --allow-serial-runners && \
		(cd interop/drivers/godriver && "$$tools/golangci-lint" run --allow-serial-runners) && \
		"$$tools/ruff" check . && \
		"$$tools/ruff" format --check .

interop:
	go test -tags interop -count=1 -timeout 40m ./interop/...

# Not every mirror of Maven Central has these connectors: see docs/architecture.md.
connectors:
	go test -tags interop,connectors -count=1 -timeout 30m ./interop -run Connector

tpcds:
	go test -tags interop,tpcds -count=1 -timeout 1h -v ./interop -run TPCDS

soak:
	go test -tags interop,connectors -count=1 -timeout 3h -v ./interop -run WritesThroughHandovers -handovers 200

fuzz:
	go test -tags interop -count=1 -timeout 2h -v ./interop/fuzzed -for 1h -seed "$$(date +%s)"

bench:
	go test -tags bench -count=1 -timeout 2h -p 1 -v -bench . ./bench/...

dist:
	packaging/build
