//go:build !portable

package idle

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestQuota(t *testing.T) {
	for want, files := range map[float64]map[string]string{
		math.Inf(1): {"proc/self/cgroup": "0::/a\n", "sys/fs/cgroup/a/cpu.max": "max 100000\n"},
		1.5: {
			"proc/self/cgroup":          "0::/a/b\n",
			"sys/fs/cgroup/a/b/cpu.max": "400000 100000\n",
			"sys/fs/cgroup/a/cpu.max":   "150000 100000\n",
		},
		2: {
			"proc/self/cgroup":                    "3:cpu,cpuacct:/docker/x\n",
			"sys/fs/cgroup/cpu/cpu.cfs_quota_us":  "200000\n",
			"sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
		},
	} {
		root := fstest.MapFS{}
		for name, text := range files {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := quotaIn(root); got != want {
			t.Errorf("%v gives %v", files, got)
		}
	}
}
