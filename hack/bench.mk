.PHONY: bench
bench: build ## Measure reseat on clusters of up to 150,000 pods; SHAPES=30k picks some, PEER=path adds another descheduler
	go build -C e2e -o ../bin/ ./bench ./bench/floor
	cd e2e && exec ../bin/bench -reseat ../bin/reseat -floor ../bin/floor -out $(CURDIR)/bin/bench-results \
		-shapes '$(SHAPES)' -skip '$(SKIP)' -peer '$(abspath $(PEER))' -- $(ARGS)

.PHONY: bench-go
bench-go: ## Run the Go benchmarks of the hot paths
	go test -run '^$$' -bench . -benchmem ./...
