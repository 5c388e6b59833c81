.PHONY: test-browser
test-browser: ## Test the status page in headless Chromium; SCREENSHOTS=folder saves what it showed
	$(if $(SCREENSHOTS),mkdir -p '$(SCREENSHOTS)' && RESEAT_SCREENSHOTS='$(abspath $(SCREENSHOTS))') \
		go test -C e2e -tags=browser -count=1 -timeout=10m -run '^TestPage' .
