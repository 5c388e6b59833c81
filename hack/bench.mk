.PHONY: bench
bench: build ## Measure reseat on clusters of up to 150,000 pods; SHAPES=30k picks some, PEER=path adds another descheduler
	go build -C e2e -o ../bin/ ./bench ./bench/floor
	cd e2e && exec ../bin/bench -reseat ../bin/reseat -floor ../bin/floor -out $(CURDIR)/bin/bench-results \
		-shapes '$(SHAPES)' -skip '$(SKIP)' -peer '$(abspath $(PEER))' -- $(ARGS)

.PHONY: bench-go
bench-go: ## Run the Go benchmarks of the hot paths
	go test -run '^$$' -bench . -benchmem ./...

trace = $(if $(TRACE),-trace '$(abspath $(TRACE))')

.PHONY: bench-quality
bench-quality: ## Score plans against the proven optimum; TRACE=folder adds the openb trace
	go run ./hack/quality -highs $(call tool,highs) $(trace) $(ARGS)

.PHONY: play-trace
play-trace: ## Make room in one cluster of the trace, on the real scheduler; needs TRACE=folder
	mkdir -p bin && go run ./hack/quality $(trace) -write bin/trace-cluster.json
	go test -C e2e -count=1 -timeout=20m -v -tags=trace -run TestATraceCluster . -cluster $(CURDIR)/bin/trace-cluster.json
