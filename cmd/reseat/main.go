// Command reseat is an event-driven descheduler for Kubernetes.
package main

import (
	"os"

	"reseat.dev/reseat/cmd/reseat/app"
)

// release is set by the linker in make dist and make image.
var release string

func main() {
	os.Exit(app.Run(app.NewCommand(app.WithVersion(release))))
}
