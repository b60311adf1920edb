// A goroutine that computes, for tests of Go's stacks and names.
package main

import "fmt"

//go:noinline
func checksum(state uint32) uint32 {
	for i := uint32(0); i < 200000; i++ {
		state = state*31 + i
	}
	return state
}

//go:noinline
func serve() {
	for state := uint32(1); ; {
		state = checksum(state)
	}
}

func main() {
	go serve()
	fmt.Println("ready")
	select {}
}
