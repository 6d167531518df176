package main

import (
	"syscall"
	"testing"
)

func TestStopSignalInARestartsSetUp(t *testing.T) {
	j, dir := counting(t)
	kill(t, j.Process.Pid, syscall.SIGTERM)
	j.ends(75, "(?s).*"+stoppedLine)
	j = start(t, 3, "restart", "-n", "3", dir, "ranks", "hold")
	kill(t, j.Process.Pid, syscall.SIGTERM)
	j.ends(75, "mca: stopped by SIGTERM before there was anything new to save; to go on, run: mca restart .*\n")
}
