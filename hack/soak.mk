SOAK ?= 20m

.PHONY: soak
soak: ## Run two replicas through SOAK (20m) of churn and random faults; SEED=n repeats a run's faults
	go test -C e2e -tags=soak -count=1 -timeout=0 -v -run Soak . -soak=$(SOAK) $(if $(SEED),-soak-seed=$(SEED))
