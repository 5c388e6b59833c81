.PHONY: conformance
conformance: ## Compare over 2,000 predictions with what the real kube-scheduler does; SEED=n picks other clusters
	go test -C e2e -count=1 -timeout=30m -v ./conformance -rounds=7 -least=2000 -seed=$(or $(SEED),1)

.PHONY: conformance-pin
conformance-pin: ## Pin over 500 moves in random clusters on the real kube-scheduler, and count where they land
	go test -C e2e -count=1 -timeout=30m -v -run PinnedMovesLand . -pinned-clusters=16

.PHONY: simulate
simulate: ## Run the property tests on 1,000 random clusters, and print how often a helpful move was left unmade
	bash -o pipefail -c "go test -count=1 -timeout=30m -v ./controller -run 'AnyCluster|ACutAtAnyStep|RebalanceIgnoresChurn' -seeds=1000 | grep -Ev '^ *(=== |--- PASS)'"
