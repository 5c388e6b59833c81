// Command app is what the pods on real nodes run. It answers HTTP, and crashes if it is told to.
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	listen := flag.String("listen", "", "address to serve HTTP on; with none it only waits, as a pod's sandbox does")
	crashAfter := flag.Duration("crash-after", 0, "exit with code 1 after this long; 0 means never")
	crashOn := flag.String("crash-on", "", "crash only where $NODE_NAME is this")
	linger := flag.Duration("linger", 0, "go on answering for this long after SIGTERM")
	flag.Parse()

	node := os.Getenv("NODE_NAME")
	if *crashAfter > 0 && (*crashOn == "" || *crashOn == node) {
		time.AfterFunc(*crashAfter, func() { log.Fatal("crashing, as told") })
	}
	if *listen != "" {
		go func() {
			log.Fatal(http.ListenAndServe(*listen, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprint(w, node)
			})))
		}()
	}
	// By default it drains no connections, because an app that exits at once is the hardest to move without a failed request.
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	<-stop
	time.Sleep(*linger)
}
