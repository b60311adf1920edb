// Goroutines that allocate, read the clock and recurse, so that Go's runtime often switches to a thread's own stack.
package main

import (
	"fmt"
	"time"
)

type node struct {
	left, right *node
	payload     []byte
}

var kept [4]*node

//go:noinline
func grow(depth int) *node {
	if depth == 0 {
		return &node{payload: make([]byte, 64)}
	}
	return &node{left: grow(depth - 1), right: grow(depth - 1)}
}

//go:noinline
func readClock(length time.Duration) {
	for start := time.Now(); time.Since(start) < length; {
	}
}

func serve(slot int, requests <-chan int) {
	for depth := range requests {
		start := time.Now()
		kept[slot] = grow(depth)
		readClock(time.Since(start) / 2)
	}
}

func main() {
	requests := make(chan int)
	for slot := range kept {
		go serve(slot, requests)
	}
	fmt.Println("ready")
	for round := 0; ; round++ {
		requests <- 10 + round%5
	}
}
