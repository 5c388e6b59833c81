// Command tool prints the path of a program that the Makefile needs, installing it first if it is missing.
package main

import (
	"context"
	"fmt"
	"os"

	"reseat.dev/reseat/e2e/tools"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: tool PROGRAM")
		os.Exit(2)
	}
	path, err := tools.Find(context.Background(), os.Args[1])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(path)
}
