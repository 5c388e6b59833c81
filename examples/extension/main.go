// Command extension is reseat with one more strategy. docs/extending.md explains it.
package main

import (
	"os"

	"reseat.dev/reseat/cmd/reseat/app"
)

func main() {
	os.Exit(app.Run(app.NewCommand(app.WithStrategy[Maintenance]("RemovePodsBeforeMaintenance"))))
}
