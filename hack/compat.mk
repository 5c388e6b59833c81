# What the last release promised. The baselines are in the repository, because a checkout may lack the history.

apidiff = go run -C hack/apidiff . -source '$(CURDIR)' -released '$(CURDIR)/hack/compat/released/types.zip'

.PHONY: compat
lint: compat
compat: ## Check that the last release's Go API, commands, flags, chart values, metrics and JSON fields still exist
	go run ./hack/compat
	$(apidiff)

.PHONY: baseline
baseline: ## At a release: make this checkout the one that make compat and the upgrade scenario compare with
	go run ./hack/compat -update
	$(apidiff) -update
	go test -C e2e -count=1 -run '^TestUpgrade' . -record-release
