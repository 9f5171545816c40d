// A Go library, as cgo bindings have one. Its goroutines run on small stacks and are preempted by signals.
package main

import "C"
import "sync"

//go:noinline
func descend(depth, rounds int) int {
	if depth > 0 {
		return descend(depth-1, rounds) + 1
	}
	x := 1
	for i := 0; i < rounds; i++ {
		x = x*1664525 + 1013904223
	}
	return x & 0
}

//export SumOfDepths
func SumOfDepths() C.int {
	var group sync.WaitGroup
	depths := make([]int, 16)
	for i := range depths {
		group.Add(1)
		go func(i int) {
			defer group.Done()
			depths[i] = descend(i, 3000000)
		}(i)
	}
	group.Wait()
	sum := 0
	for _, depth := range depths {
		sum += depth
	}
	return C.int(sum)
}

func main() {}
