package process

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

var handedOut sync.Map

// FreePort returns a loopback port for a program that is about to start. It lies below the range that kernels give to
// outgoing connections, so none of those takes it in the meantime, or while the program restarts.
func FreePort() (int, error) {
	for range 100 {
		port := 20000 + rand.IntN(12000)
		if _, taken := handedOut.LoadOrStore(port, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", Loopback(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, errors.New("found no free loopback port")
}

// Loopback returns the address of a port on 127.0.0.1.
func Loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
