//go:build !portable

package idle

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"strings"
	"sync"
)

// cpuQuota returns how many processors' worth of time this process's cgroup may use.
var cpuQuota = sync.OnceValue(func() float64 { return quotaIn(os.DirFS("/")) })

func quotaIn(root fs.FS) float64 {
	read := func(name ...string) string {
		data, _ := fs.ReadFile(root, path.Join(name...)) // A missing file sets no limit.
		return string(data)
	}
	quota := math.Inf(1)
	limit := func(text string) {
		var allowed, period float64
		if _, err := fmt.Sscan(text, &allowed, &period); err == nil && allowed > 0 {
			quota = min(quota, allowed/period)
		}
	}
	for line := range strings.Lines(read("proc/self/cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || !path.IsAbs(fields[2]) {
			continue
		}
		for group := fields[2]; ; group = path.Dir(group) {
			if fields[1] == "" {
				limit(read("sys/fs/cgroup", group, "cpu.max"))
			} else if strings.Contains(","+fields[1]+",", ",cpu,") {
				dir := path.Join("sys/fs/cgroup/cpu", group)
				limit(read(dir, "cpu.cfs_quota_us") + " " + read(dir, "cpu.cfs_period_us"))
			}
			if group == "/" {
				break
			}
		}
	}
	return quota
}
