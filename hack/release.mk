# Releases. They need no container engine.

VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo v0.0.0-g$$(git describe --always --dirty --exclude '*' 2>/dev/null || echo unknown))
DIST ?= $(CURDIR)/dist
release = go run -C hack/release . -source '$(CURDIR)' -out '$(abspath $(DIST))' -version '$(VERSION)' -platforms '$(PLATFORMS)'

.PHONY: image
image: ## Build the amd64 and arm64 image to dist/reseat-image.tar, or push it to IMAGE=registry/name[:tag]
	$(release) -push '$(IMAGE)' image

.PHONY: dist
dist: ## Build archives for Linux and macOS, the packaged chart and their checksums in dist/
	$(release) -helm $(call tool,helm) dist

.PHONY: test-release
test-release: ## Build the image and the archives for this machine, unpack them, and run what is inside
	go test -C hack/release ./...
	go test -C e2e -tags=release -count=1 -timeout=40m -v -run Release .
