# go test would return at Ctrl-C before the clean-up has ended, so the test binary runs by itself.
.PHONY: test-real
test-real: ## Run scenarios on three nodes with the real kubelet, containerd and kube-proxy; needs root; RUN=regexp picks some
	@test "$$(uname -s) $$(id -u)" = "Linux 0" || \
		{ echo "make test-real needs root on Linux, to make namespaces and cgroups and to run containers." >&2; exit 1; }
	go test -C e2e -tags=real -c -o ../bin/real.test ./real
	@cd e2e/real && exec ../../bin/real.test -test.v -test.timeout=20m $(if $(RUN),-test.run='$(RUN)')
