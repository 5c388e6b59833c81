package app

import (
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spf13/pflag"

	"reseat.dev/reseat/controller"
)

func TestATakenStatusPortIsAnErrorOnlyIfItWasChosen(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	var page statusPage
	var running atomic.Pointer[controller.Controller]
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	page.addFlags(flags)

	page.address = taken.Addr().String() // as if it were the default
	stop, err := page.serve(t.Context(), &running)
	if err != nil {
		t.Fatalf("with the default address taken: %v", err)
	}
	stop()

	for _, address := range []string{taken.Addr().String(), "no-port"} {
		if err := flags.Set("status-address", address); err != nil {
			t.Fatal(err)
		}
		if _, err := page.serve(t.Context(), &running); err == nil || !strings.Contains(err.Error(), "--status-address") {
			t.Errorf("with %s chosen: got %v, want an error that names the flag", address, err)
		}
	}
}
