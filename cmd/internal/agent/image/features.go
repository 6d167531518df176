package image

import (
	"os"
	"regexp"
	"slices"
	"strings"
)

// features returns the processor's instruction sets. A program looks for them once, as it starts.
func features() []string {
	info, _ := os.ReadFile("/proc/cpuinfo") // Without /proc, no image can be taken anyway.
	line := regexp.MustCompile(`(?m)^(flags|Features)\s*:(.*)$`).FindStringSubmatch(string(info))
	if line == nil {
		return nil
	}
	names := strings.Fields(line[2])
	if line[1] == "Features" { // Arm lists only what programs can use.
		return names
	}
	// Most flags of x86 concern the kernel alone, and differ between hosts that are alike to a program.
	used := regexp.MustCompile(`^(s?sse\d.*|avx.*|amx.*|fma4?|f16c|bmi\d|abm|adx|popcnt|movbe|cx16|v?aes|v?pclmulqdq|` +
		`sha_ni|gfni|rdrand|rdseed|rdtscp|rtm|xsave(c|opt)?)$`)
	return slices.DeleteFunc(names, func(name string) bool { return !used.MatchString(name) })
}
