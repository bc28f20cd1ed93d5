// Command warm runs a Go plugin's start-up, and saves the module with the memory that this leaves:
//
//	warm COLD.wasm WARM.wasm
//
// A module whose start-up cannot be saved is copied, and the reason is printed. Both results lack the
// names of the functions, which only this command needs.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"
)

// The host would stop a start-up long before this, but it does not interpret it.
const patience = 5 * time.Minute

func main() {
	// Nearly all that is allocated stays in use.
	debug.SetGCPercent(400)
	if err := run(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(from, to string) error {
	bytes, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	cold := parse(bytes)
	type outcome struct {
		state *state
		err   error
	}
	ended := make(chan outcome, 2)
	time.AfterFunc(patience, func() { ended <- outcome{err: errors.New("its start-up does not end")} })
	go func() {
		state, err := startUp(cold)
		ended <- outcome{state, err}
	}()
	result := <-ended
	if result.err != nil {
		fmt.Println(result.err)
		return os.WriteFile(to, cold.released(nil).bytes(), 0o644)
	}
	return os.WriteFile(to, cold.released(result.state).bytes(), 0o644)
}
