package pmi

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// These patterns give the grammar of PMI_process_mapping, as in (vector,(0,2,4),[2,(3,1,2)]x3). A block is
// either one rank's host, or a first host, a number of hosts and the number of ranks on each. Brackets
// repeat the blocks inside them.
const (
	number = `(\d{1,8})`
	block  = `(?:\(` + number + `,` + number + `,` + number + `\)|` + number + `)`
	item   = `(?:\[` + block + `(?:,` + block + `)*\]x` + number + `|` + block + `)`
)

var (
	mappingPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\(vector(?:,` + item + `)+\)$`) })
	itemPattern    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(item) })
	blockPattern   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(block) })
)

// localRanks returns the ranks on rank's host. It reports false for a mapping that it does not understand in full.
func localRanks(mapping string, rank, size int) (local []int, ok bool) {
	mapping = strings.Join(strings.Fields(mapping), "")
	if !mappingPattern().MatchString(mapping) {
		return nil, false
	}
	var hosts []int
	for _, text := range itemPattern().FindAllString(mapping, -1) {
		blocks, times, _ := strings.Cut(text, "x")
		once := expandBlocks(blocks, size-len(hosts))
		for i := 0; i < len(once)*atoi(cmp.Or(times, "1")) && len(hosts) < size; i++ {
			hosts = append(hosts, once[i%len(once)])
		}
	}
	if len(hosts) == 0 {
		return nil, false
	}
	// A mapping that is too short for the job starts again.
	for other := range size {
		if hosts[other%len(hosts)] == hosts[rank%len(hosts)] {
			local = append(local, other)
		}
	}
	return local, true
}

// expandBlocks returns the host of each rank that the blocks place, up to a limit.
func expandBlocks(blocks string, limit int) (hosts []int) {
	for _, m := range blockPattern().FindAllStringSubmatch(blocks, -1) {
		first, count, perHost := atoi(cmp.Or(m[1], m[4])), atoi(cmp.Or(m[2], "1")), atoi(cmp.Or(m[3], "1"))
		for i := 0; i < count*perHost && len(hosts) < limit; i++ {
			hosts = append(hosts, first+i/perHost)
		}
	}
	return hosts
}

func atoi(digits string) int {
	n, _ := strconv.Atoi(digits) // The patterns match only digits.
	return n
}
