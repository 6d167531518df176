package pmi

import (
	"regexp"
	"strconv"
	"sync"
)

var blockPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\(\s*(\d{1,8})\s*,\s*(\d{1,8})\s*,\s*(\d{1,8})\s*\)`)
})

// localRanks returns the ranks on rank's host, given a PMI_process_mapping such as
// (vector,(0,2,4),(2,1,3)). Each block gives a first host, a number of hosts and the number of ranks
// on each. The blocks repeat until all ranks are placed.
func localRanks(mapping string, rank, size int) (local []int, ok bool) {
	var hosts []int
	for _, m := range blockPattern().FindAllStringSubmatch(mapping, -1) {
		first, _ := strconv.Atoi(m[1]) // The pattern matches only digits.
		count, _ := strconv.Atoi(m[2])
		perHost, _ := strconv.Atoi(m[3])
		for i := 0; i < count*perHost && len(hosts) < size; i++ {
			hosts = append(hosts, first+i/perHost)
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
