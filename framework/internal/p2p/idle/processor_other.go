//go:build !linux || portable

package idle

import "runtime"

// With no way to yield, ranks that outnumber the processors must not spin.
func cpuQuota() float64 { return float64(runtime.NumCPU()) }

func moveToProcessor(int)    {}
func yieldProcessor()        {}
func contextSwitches() int64 { return 0 }
