.PHONY: conformance
conformance: ## Compare over 2,000 predictions with what the real kube-scheduler does; SEED=n picks other clusters
	go test -C e2e -count=1 -timeout=30m -v ./conformance -rounds=7 -least=2000 -seed=$(or $(SEED),1)
