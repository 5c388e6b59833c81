// Package e2e holds the scenarios: reseat's binary against a real control plane. See docs/testing.md.
package e2e

import (
	"os"
	"testing"

	"reseat.dev/reseat/e2e/bed"
)

func TestMain(m *testing.M) { os.Exit(bed.Main(m)) }
