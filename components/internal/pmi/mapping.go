package pmi

import (
	"regexp"
	"strconv"
	"sync"
)

var block = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\(\s*(\d{1,8})\s*,\s*(\d{1,8})\s*,\s*(\d{1,8})\s*\)`)
})

// neighbours returns the ranks on rank's host, from a PMI_process_mapping such
// as (vector,(0,2,4),(2,1,3)). Each block is a first host, a number of hosts and
// the ranks on each. The blocks repeat until all ranks are placed.
func neighbours(mapping string, rank, size int) (local []int, ok bool) {
	var hosts []int
	for _, m := range block().FindAllStringSubmatch(mapping, -1) {
		first, _ := strconv.Atoi(m[1]) // the pattern admits only digits
		count, _ := strconv.Atoi(m[2])
		each, _ := strconv.Atoi(m[3])
		for i := 0; i < count*each && len(hosts) < size; i++ {
			hosts = append(hosts, first+i/each)
		}
	}
	if len(hosts) == 0 {
		return nil, false
	}
	for other := range size {
		if hosts[other%len(hosts)] == hosts[rank%len(hosts)] {
			local = append(local, other)
		}
	}
	return local, true
}
