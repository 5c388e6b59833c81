package app

import (
	"context"
	"fmt"

	"reseat.dev/reseat/controller/evictor"
	"reseat.dev/reseat/controller/planner"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/watchers"
)

// writeRights are what --surge, --steer and --pin need.
func writeRights(config *planner.Config, namespace string) []watchers.Permission {
	var needs []watchers.Permission
	if config.Surge {
		needs = append(needs, watchers.Permission{Verb: "patch", Resource: "pods", For: "--surge"})
	}
	if config.Steer {
		needs = append(needs,
			watchers.Permission{Verb: "get", Resource: "nodes", For: "--steer"},
			watchers.Permission{Verb: "patch", Resource: "nodes", For: "--steer"})
	}
	if config.Pin {
		needs = append(needs, pinRights(namespace)...)
	}
	return needs
}

// undoWrites is the step of cleanup that puts pods back and lifts taints.
func (c *cleanup) undoWrites(ctx context.Context) ([]string, error) {
	writer, err := evictor.New(c.config)
	if err != nil {
		return nil, err
	}
	writes, err := writer.UndoAll(ctx)
	lines := make([]string, len(writes))
	for i, w := range writes {
		if lines[i] = fmt.Sprintf("Lifted the steering taint from %s.", w.Subject()); w.Action == move.PutBack {
			lines[i] = fmt.Sprintf("Put %s back.", w.Subject())
		}
	}
	return lines, err
}
